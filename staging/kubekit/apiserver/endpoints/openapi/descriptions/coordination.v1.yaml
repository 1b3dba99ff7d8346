Lease:
  .: A claim that its holder must keep renewing. Leaders are elected with these, and nodes show with them that they are alive.
  spec: Who holds it, and since when.
LeaseSpec:
  .: Who holds a lease, and since when.
  holderIdentity: The holder.
  leaseDurationSeconds: How long others wait for a renewal before they may take it.
  acquireTime: When the holder took it.
  renewTime: When the holder last renewed it.
  leaseTransitions: How often it has changed hands.
  strategy: How the API server picks the holder, in a coordinated election. Off by default.
  preferredHolder: Asks the holder to step down for this candidate, in a coordinated election.
