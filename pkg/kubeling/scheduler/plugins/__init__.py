"""The built-in plugins, under upstream's names. `registry` lists them."""
