PriorityClass:
  .: A named priority for pods.
  value: The priority. Higher ones are scheduled first, and may displace lower ones. Yours can be up to a billion.
  globalDefault: Gives this class to new pods that name none.
  description: When to use it, for people.
  preemptionPolicy: Never lets its pods go first in the queue, but not displace others. The default is PreemptLowerPriority.
