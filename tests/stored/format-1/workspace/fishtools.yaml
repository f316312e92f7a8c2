formatVersion: 1
logs:
  keepRuns: 50
timeouts:
  grace: 2s
  serviceDispose: 5s
  maintenance: 120s
plugins:
  weigh:
    package: wheels/f4c70f59/fst_weigh-1.0-py3-none-any.whl
