"""What the verbs mean: reading and writing the objects of one resource, apart from HTTP."""
