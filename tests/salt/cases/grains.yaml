_defaults:
  config:
    grains:
      family: Debian
      roles: [web, db]
      site: {city: Oslo, rack: 7}

_stored: &stored $ cp ../etc/grains stored

get:
  run:
    - grains.get site:city
    - grains.get nosuch
    - grains.get nosuch default=5
    - grains.get 'site|rack' delimiter='|'
    - grains.item id roles:1 nosuch
    - grains.item id sanitize=True
    - grains.has_value site:rack
    - grains.has_value site:nosuch
    - grains.equals site:rack '"7"'

static-file-loses-to-configuration:
  files:
    etc/grains: "{family: Other, site: {floor: 2}, own: 1, kernel: Mine}"
  run: grains.item family site own kernel

filter-by:
  run:
    - "grains.filter_by '{Deb*: a, RedHat: b}' grain=family"
    - "grains.filter_by '{RedHat: b, default: c}' grain=family"
    - "grains.filter_by '{RedHat: b}' grain=family"
    - "grains.filter_by '{RedHat: b}' grain=family default=RedHat"
    - "grains.filter_by '{db: 1, web: 2}' grain=roles"
    - "grains.filter_by '{7: seven}' grain=site:rack"
    - "grains.filter_by '{Debian: null, default: c}' grain=family"

filter-by-with-base-and-merge:
  run:
    - "grains.filter_by '{common: {a: 1, m: {x: 1}}, Debian: {m: {y: 2}}}' grain=family base=common merge='{m: {z: 3}}'"
    - "grains.filter_by '{common: {a: 1}}' grain=family base=common"
    - "grains.filter_by '{}' grain=family merge='{a: 1}'"
    - "grains.filter_by '{Debian: {a: 1}}' grain=family merge=''"
    - "grains.filter_by '{Debian: {a: 1}}' grain=family merge=text"
    - "grains.filter_by '{common: {a: 1}, Debian: text}' grain=family base=common"

setval:
  run:
    - grains.setval colour blue
    - "grains.setvals '{size: 3, list: [a, b]}'"
    - grains.item colour size list
    - grains.delval colour
    - grains.delkey size
    - *stored

append-and-remove:
  run:
    - grains.append list a
    - grains.append list a
    - grains.append list '[b, c]'
    - grains.remove list b
    - grains.remove list b
    - grains.append deep:list x
    - grains.append family x
    - *stored

set-nested:
  run:
    - grains.set a:b:c 1
    - grains.set a:b:c 1
    - grains.set a:b flat
    - grains.set a:b flat force=True
    - grains.set a:b:d 2
    - grains.set a:b:flat 2
    - grains.delkey a:b force=True
    - *stored

a-template-sees-what-it-has-set:
  sls: |
    {% do salt['grains.setval']('colour', 'blue') %}
    {{ salt['grains.get']('colour') }}: test.nop

systemd:
  needs: [systemctl, localectl]
  run: [grains.has_value systemd, "grains.has_value systemd:version"]

logical-volumes:
  files:
    bin/lvm: "#!/bin/sh\ncase $* in vgs*) printf '  qubes_dom0\\n  empty\\n' ;; *qubes_dom0*) printf '  root\\n  swap\\n'; esac\n"
  run: grains.get lvm
