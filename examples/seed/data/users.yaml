source: Seed
uid: ada
name: Ada Lovelace
origin: seed
---
source: Seed
uid: 007
name: Zoë Bond
origin: seed
---
source: Seed
uid: no
name: Nils Olav
origin: seed
