"""The parts of `hack/differential`, which sends the same requests to Kubeling and to upstream.

cases.py says what one request is. choosing.py draws cases from a seed, out of public manifests (manifests.py) and
the schema table (generating.py). sending.py sends one to either server (servers.py), answers.py makes the two
answers comparable, and shrinking.py finds the smallest input on which they still differ.
"""
