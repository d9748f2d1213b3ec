# States that have work to do, for which arguments made from a declaration are not enough.
file.decode-own: {file.decode: [name: /root/decoded, encoded_data: bmV3]}
file.recurse-own: {file.recurse: [name: /root/copy, source: 'salt://files', clean: true]}
file.symlink-own: {file.symlink: [name: /root/link, target: /root/old]}
file.hardlink-own: {file.hardlink: [name: /root/hard, target: /root/old]}
file.tidied-own: {file.tidied: [name: /root/directory]}
file.prepend-own: {file.prepend: [name: /root/prepend, text: new]}
file.replace-own: {file.replace: [name: /root/replace, pattern: old, repl: new]}
file.line-own: {file.line: [name: /root/line, match: old, content: new, mode: replace]}
file.comment-own: {file.comment: [name: /root/comment, regex: old]}
file.keyvalue-own: {file.keyvalue: [name: /root/keyvalue, key: a, value: b, append_if_not_found: true]}
git.config_set-own: {git.config_set: [name: user.name, value: new, global: true]}
host.only-own: {host.only: [name: 10.0.0.9, hostnames: [new]]}
ini.sections_present-own: {ini.sections_present: [name: /root/ini, sections: [a]]}
module.run-own: {module.run: [file.remove: [path: /root/old]]}
pkgrepo.managed-own: {pkgrepo.managed: [name: 'deb file:/root/directory ./', file: /etc/apt/sources.list.d/new.list]}
qvm.clone-own: {qvm.clone: [name: cloned, source: vault]}
qvm.features-own: {qvm.features: [name: vault, enable: [fresh]]}
qvm.firewall-own: {qvm.firewall: [name: vault, set: [action=drop]]}
qvm.prefs-own: {qvm.prefs: [name: vault, label: purple]}
qvm.run-own: {qvm.run: [name: vault, cmd: [touch, /root/new], flags: [auto]]}
qvm.vm-own: {qvm.vm: [name: another, present: [label: red], tags: [add: [fresh]]]}
qvm.volume-own: {qvm.volume: [name: vault, private: 100GiB]}
schedule.present-own: {schedule.present: [name: fresh, function: state.highstate, hours: 1]}
timezone.system-own: {timezone.system: [name: Asia/Tokyo]}
