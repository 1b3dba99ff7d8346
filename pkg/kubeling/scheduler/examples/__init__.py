"""Two plugins to read, use and copy. They import nothing of the scheduler but `plugin_api`."""
