formatVersion: 1
plugins:
  vault:
    path: plugins/vault.py
    environments:
      python: { source: tool }
    config:
      owner: { $env: VAULT_OWNER }
      region: south
      gate: gate.txt
  weigh:
    package: wheels/f4c70f59/fst_weigh-1.0-py3-none-any.whl
logs:
  keepRuns: 50
timeouts:
  grace: 2s
  serviceStart: 1m
  serviceDispose: 5s
  maintenance: 2m
