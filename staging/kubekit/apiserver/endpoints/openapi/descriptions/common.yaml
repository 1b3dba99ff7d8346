# Fields that mean the same in every type whose name fits the pattern. The first pattern that has the field counts.
"*List":
  metadata: The version at which the list was read, and how to get its next page.
  items: The objects.
"*Condition":
  type: Which aspect of the state this is about.
  status: True, False or Unknown.
  lastTransitionTime: When the status last became another.
  lastUpdateTime: When this entry was last written.
  lastProbeTime: When this aspect was last checked.
  reason: The cause of the status in one CamelCase word, for programs.
  message: The cause of the status in a sentence, for people.
  observedGeneration: The metadata.generation that this entry was worked out from.
"*VolumeSource":
  fsType: The file system on the device, such as ext4 or xfs.
  readOnly: Makes every mount of this volume read-only.
  secretRef: The Secret with the credentials for the storage system.
"*Review":
  spec: The question.
  status: The answer, which the server fills in.
"*":
  metadata: The name, labels and bookkeeping that every object has.
  spec: The state that you ask for.
  status: The state that was last observed. The system writes it.
  conditions: Aspects of the state, each True, False or Unknown, with the reason.
  observedGeneration: The metadata.generation that this status was worked out from.
