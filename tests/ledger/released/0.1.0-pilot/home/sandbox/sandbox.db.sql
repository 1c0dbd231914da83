BEGIN TRANSACTION;
CREATE TABLE batch_lines (id TEXT PRIMARY KEY, custom_ids BLOB, expired_custom_ids BLOB);
CREATE TABLE batches (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, owner TEXT, input_file_id TEXT, created REAL, ended REAL,
    record BLOB);
CREATE TABLE bill (custom_id, batch_id, verdict, digest1, digest2, model, input_tokens, cached_tokens, cache_write_tokens, output_tokens, reasoning_tokens);
INSERT INTO "bill" VALUES('EXP_Dee_vs_Cy van Dam',NULL,1,'2250319a553a9ee2','513a4fe815da7790','gpt-5.6-luna',271,0,0,10,0);
INSERT INTO "bill" VALUES('EXP_Fay_vs_Ben_Ode',NULL,1,'8330bb37b65affd5','b65cdae3c87b54ab','gpt-5.6-luna',282,0,0,10,0);
INSERT INTO "bill" VALUES('EXP_Ben_Ode_vs_Fay',NULL,1,'b65cdae3c87b54ab','8330bb37b65affd5','gpt-5.6-luna',282,0,0,10,0);
INSERT INTO "bill" VALUES('EXP_Cy van Dam_vs_Dee',NULL,1,'513a4fe815da7790','2250319a553a9ee2','gpt-5.6-luna',271,0,0,10,0);
CREATE TABLE counters (kind TEXT, name TEXT, n INTEGER, PRIMARY KEY (kind, name)) WITHOUT ROWID;
CREATE TABLE files (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, owner TEXT, purpose TEXT, filename TEXT,
    bytes INTEGER, created_at INTEGER, expires_at INTEGER, deleted INTEGER DEFAULT 0);
CREATE INDEX batches_by_end ON batches (ended);
DELETE FROM "sqlite_sequence";
COMMIT;
