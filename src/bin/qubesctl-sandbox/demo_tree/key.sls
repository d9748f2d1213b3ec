/rw/key:
  file.managed: [contents: The key that only {{ grains.id }} holds]
