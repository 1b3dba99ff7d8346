"""A cluster on one machine: its certificates, hosts, network, images and processes."""
