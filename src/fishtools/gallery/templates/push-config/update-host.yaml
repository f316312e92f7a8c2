schemaVersion: 1
id: push-config.update-host
title: Replace the file on one host, or put the old one back

inputs:
  type: object
  required: [host, file, sha256, destination, reload]
  properties:
    host: { type: string }
    file: { type: string, format: path }
    sha256: { type: string }
    destination: { type: string }
    reload: { type: array, items: { type: string } }

steps:
  # Hidden, so that a pattern such as conf.d/* does not load the old file too.
  - id: keep
    action: ssh:shell
    with:
      connection: { $ref: inputs.host }
      args: [{ $ref: inputs.destination }, { $ref: run.id }]
      script: |
        [ -e "$1" ] || exit 0
        old=$(mktemp "${1%/*}/.${1##*/}.$2.XXXXXX")
        cp -p -- "$1" "$old"
        printf '%s' "$old"

  - id: send
    action: ssh:upload
    with: { connection: { $ref: inputs.host }, source: { $ref: inputs.file }, destination: { $ref: inputs.destination } }

  # A run resumed with --keep does not send the file again, though the old one may have been put back.
  - id: reload
    action: ssh:shell
    timeout: 5m
    with:
      connection: { $ref: inputs.host }
      args: { $ref: inputs.reload }
      env: { PUSHED_FILE: { $ref: inputs.destination }, PUSHED_SHA256: { $ref: inputs.sha256 } }
      script: |
        found=$(sha256sum < "$PUSHED_FILE")
        [ "${found%% *}" = "$PUSHED_SHA256" ] && exec "$@"
        echo "$PUSHED_FILE is not the new file. If the old one was put back, start a new run" >&2; exit 1

finally:
  - id: undo
    branch:
      condition:
        all:
          - { left: { $ref: run.status }, op: ne, right: succeeded }
          - { left: { $ref: steps.send.status }, op: ne, right: skipped }
      then:
        - id: put-back
          action: ssh:shell
          with:
            connection: { $ref: inputs.host }
            args: [{ $ref: inputs.destination }, { $ref: steps.keep.output.stdout }]
            script: |
              if [ -n "$2" ]; then cp -p -- "$2" "$1"; else rm -f -- "$1"; fi
        - id: reload-old
          action: ssh:exec
          timeout: 5m
          with: { connection: { $ref: inputs.host }, argv: { $ref: inputs.reload } }

outputs:
  host: { $ref: inputs.host }
  old_file: { $ref: steps.keep.output.stdout }
