/etc/qubes-rpc/demo.Key:
  file.managed:
    - mode: '0755'
    - contents: |
        #!/bin/sh
        cat /rw/key
