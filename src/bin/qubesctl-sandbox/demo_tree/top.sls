user:
  dom0: [machine]
  tpl-home: [programs]
  keys: [key]
