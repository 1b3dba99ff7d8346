PLANTS={}
def plant(name): pass
