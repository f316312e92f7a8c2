schemaVersion: 1
id: mine
steps:
  - { id: say, action: std:set, with: { value: edited } }
outputs:
  said: { $ref: steps.say.output.value }
