Event:
  .: A short-lived note about something that happened to an object. The core group shows the same objects, with other field names.
  eventTime: When it first happened.
  series: Its repeats, if there have been any.
  reportingController: The program that reports it.
  reportingInstance: Which running copy of that program.
  action: What was done or tried, such as Binding.
  reason: Why, or with what outcome, in one word such as Scheduled.
  regarding: The object that it is about.
  related: A second object that had a part in it.
  note: What happened, for people. Up to 1 KiB.
  type: Normal or Warning.
  deprecatedSource: The source of an event that was written through the core group.
  deprecatedFirstTimestamp: The firstTimestamp of an event that was written through the core group.
  deprecatedLastTimestamp: The lastTimestamp of an event that was written through the core group.
  deprecatedCount: The count of an event that was written through the core group.
EventSeries:
  .: The repeats of an event.
  count: How many there have been.
  lastObservedTime: When the last one was.
