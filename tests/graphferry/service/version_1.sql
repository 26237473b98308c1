-- A service's file in format version 1. Every later release must open it, so it never changes.
PRAGMA application_id = 1734767478;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, status TEXT NOT NULL,
    run TEXT NOT NULL, report TEXT, log TEXT
);
INSERT INTO "runs" VALUES(1,'dev-emr-people-pipeline','failed','{"id":1,"pipelinename":"dev-emr-people-pipeline","kind":"migration","status":"failed","due_at":"2026-01-01T00:00:00Z","started_at":"2026-01-01T00:00:01Z","ended_at":"2026-01-01T00:00:02.500000Z","exit_code":1,"error":"The job failed.","notes":["A note."],"recipients":{"always":["ada@example.com"],"on_failure":[]}}','{"version":1,"status":"failed"}','Zoë''s log');
INSERT INTO "runs" VALUES(2,'staging','running','{"id":2,"pipelinename":"staging","kind":"copy","status":"running","due_at":"2026-01-01T00:00:00Z","started_at":"2026-01-01T00:00:00Z","ended_at":null,"exit_code":null,"error":null,"notes":[],"recipients":{"always":[],"on_failure":["ops@example.com"]}}',NULL,NULL);
CREATE TABLE schedules (name TEXT PRIMARY KEY, pipeline TEXT NOT NULL, next_at TEXT NOT NULL);
INSERT INTO "schedules" VALUES('dev-emr-people-pipeline','{"name":"dev-emr-people-pipeline","kind":"migration","cronexpression":"0 0 1 1 *","job":"{\"useremailaddress\":\"ada@example.com\",\"cluster\":{\"pipelinename\":\"people\",\"awsenv\":\"dev\",\"cronexpression\":\"0 0 1 1 *\"},\"migrations\":[{\"destination\":{\"platform\":\"filesystem\",\"path\":\"out\",\"fileformat\":\"json\"},\"source\":{\"platform\":\"filesystem\",\"path\":\"people.csv\",\"fileformat\":\"csv\"}}]}","recipients":{"always":["ada@example.com"],"on_failure":[]}}','2100-01-01T00:00:00+00:00');
INSERT INTO "schedules" VALUES('staging','{"name":"staging","kind":"copy","cronexpression":"0 0 1 1 *","job":"{\"pipelinename\":\"staging\",\"src\":\"a.db\",\"dst\":\"b.db\",\"incremental\":true,\"cronexpression\":\"0 0 1 1 *\",\"failureemailaddress\":\"ops@example.com\"}","recipients":{"always":[],"on_failure":["ops@example.com"]}}','2100-01-01T00:00:00+00:00');
CREATE INDEX runs_by_name ON runs (name, status);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',2);
COMMIT;
