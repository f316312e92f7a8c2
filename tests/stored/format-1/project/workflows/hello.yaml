schemaVersion: 1
id: hello
steps:
  - { id: say, action: std:set, with: { value: packed } }
outputs:
  said: { $ref: steps.say.output.value }
