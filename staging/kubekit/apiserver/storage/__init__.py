"""Objects in etcd, and the cache that serves reads and watches."""
