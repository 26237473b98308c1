-- A graph in format version 1. Users have such files, so this one must never change.
PRAGMA application_id = 1195790937;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE "Run" (id TEXT NOT NULL PRIMARY KEY, "at" TEXT, "labels" TEXT, "load" TEXT, "ok" INTEGER, "Size" INTEGER, "size~2" TEXT NOT NULL, "tags" TEXT, "origin" TEXT, "refreshedAt" TEXT NOT NULL, "teamId" TEXT REFERENCES "Team") STRICT;
INSERT INTO "Run" VALUES('9c77607ab25f61a570e68495','2024-01-01T00:00:00.500000+00:00','{"b":1.50,"a":"é"}','0.1',1,9223372036854775807,'S','["x",null]','ci','2024-06-01T00:00:00+00:00','8d40dcf6bc888b806c4ab651');
CREATE TABLE "Team" (id TEXT NOT NULL PRIMARY KEY, "uid" TEXT, "origin" TEXT, "refreshedAt" TEXT NOT NULL) STRICT;
INSERT INTO "Team" VALUES('8d40dcf6bc888b806c4ab651','core',NULL,'2024-06-01T00:00:00+00:00');
CREATE TABLE "graphferry:graph" (uuid TEXT NOT NULL, schema TEXT NOT NULL);
INSERT INTO "graphferry:graph" VALUES('f890dd90-4085-4843-9db2-08b42c0d8002','{"models":[
  {"name":"Run","key":["team","at","labels","load","ok","Size"],"fields":[
  {"name":"at","type":"timestamptz"},
  {"name":"labels","type":"jsonb"},
  {"name":"load","type":"float8"},
  {"name":"ok","type":"Boolean"},
  {"name":"Size","type":"bigint"},
  {"name":"size","type":"size","required":true,"choices":["S","L"]},
  {"name":"tags","type":"String","list":true,"nullItems":true,"arrayType":"_text"},
  {"name":"labelsA","type":"String","generated":true},
  {"name":"id","type":"String","required":true,"generated":true},
  {"name":"origin","type":"String"},
  {"name":"refreshedAt","type":"timestamptz","required":true},
  {"name":"isPhantom","type":"Boolean","generated":true}],
  "references":[
  {"name":"team","model":"Team","column":"teamId"}],"backReferences":{}},
  {"name":"Team","key":["uid"],"fields":[
  {"name":"uid","type":"String"},
  {"name":"id","type":"String","required":true,"generated":true},
  {"name":"origin","type":"String"},
  {"name":"refreshedAt","type":"timestamptz","required":true},
  {"name":"isPhantom","type":"Boolean","generated":true}],
  "references":[],"backReferences":{"runs":"Run"}}]}');
CREATE INDEX "Run:0" ON "Run" ("teamId", "at", "labels", "load", "ok", "Size");
CREATE INDEX "Run:1" ON "Run" ("refreshedAt");
CREATE INDEX "Team:0" ON "Team" ("uid");
CREATE INDEX "Team:1" ON "Team" ("refreshedAt");
COMMIT;
