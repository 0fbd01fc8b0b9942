"""The case store's tables, as each format version changed them."""

# Each script takes the store from one format version to the next. A released one is never changed.
MIGRATIONS = (
    """
    CREATE TABLE IF NOT EXISTS cases (
        id TEXT PRIMARY KEY, key TEXT, stamp TEXT, content TEXT, time REAL, section TEXT, score REAL,
        patient TEXT, result TEXT, files TEXT
    );
    CREATE INDEX IF NOT EXISTS cases_by_key ON cases (key);
    CREATE TABLE IF NOT EXISTS arrivals (number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, tries INTEGER DEFAULT 0);
    CREATE TABLE IF NOT EXISTS deliveries (file TEXT PRIMARY KEY, due REAL);
    CREATE INDEX IF NOT EXISTS deliveries_by_due ON deliveries (due);
    CREATE TABLE IF NOT EXISTS node (name TEXT PRIMARY KEY, value);
    """,
    """
    ALTER TABLE cases ADD film TEXT;
    ALTER TABLE cases ADD pixels TEXT DEFAULT '';
    ALTER TABLE cases ADD decoded TEXT DEFAULT '';
    ALTER TABLE cases ADD superseded INTEGER DEFAULT 0;
    ALTER TABLE cases ADD misfiled INTEGER DEFAULT 0;
    ALTER TABLE cases ADD check_pacs INTEGER DEFAULT 0;
    ALTER TABLE cases ADD uptime REAL DEFAULT 0;
    CREATE INDEX cases_by_film ON cases (film);
    CREATE INDEX received_by_uid ON cases (json_extract(result, '$.source.instance_uid'), decoded)
        WHERE key GLOB 'node:*' AND NOT superseded;
    CREATE INDEX cases_by_uids
        ON cases (json_extract(result, '$.source', '$.score'), json_extract(patient, '$.patient_id'));
    ALTER TABLE deliveries ADD tries INTEGER DEFAULT 1;
    ALTER TABLE deliveries ADD refusals INTEGER DEFAULT 0;
    ALTER TABLE deliveries ADD failure TEXT;

    -- Version 1 took a case off the worklist when its file came to hold another film. Those return.
    UPDATE cases SET film = id, superseded = section = 'replaced' AND (stamp = '' OR EXISTS (
        SELECT * FROM cases AS later WHERE later.key = cases.key AND later.section != 'replaced'
            AND later.score = cases.score
            AND json_extract(later.result, '$.source.instance_uid')
                = json_extract(cases.result, '$.source.instance_uid')
    ));
    UPDATE cases SET section = CASE json_extract(result, '$.flagged')
        WHEN 1 THEN 'flagged' WHEN 0 THEN 'not flagged' ELSE 'not assessed' END;
    -- It left deleted results in the queue, and queued nothing while no PACS was named.
    DELETE FROM deliveries WHERE due IS NOT NULL AND file NOT IN (SELECT value FROM cases, json_each(files));
    INSERT OR IGNORE INTO deliveries (file, due, tries) SELECT value, 0, 0 FROM cases, json_each(files)
        WHERE cases.key LIKE 'node:%' AND NOT superseded AND value LIKE '%.lungsdk.dcm';
    """,
    """
    ALTER TABLE cases ADD path TEXT DEFAULT '';
    CREATE INDEX current_by_pixels ON cases (pixels) WHERE NOT superseded;
    CREATE INDEX cases_to_check ON cases (time) WHERE check_pacs;
    CREATE INDEX failed_deliveries ON deliveries (failure) WHERE failure IS NOT NULL;

    CREATE TABLE worklist (
        number INTEGER PRIMARY KEY, case_id TEXT UNIQUE, state INTEGER, day TEXT, priority REAL, person TEXT,
        verdict TEXT, reason TEXT
    );
    CREATE INDEX worklist_in_order ON worklist (state, day, priority);
    CREATE INDEX worklist_by_person ON worklist (person);
    CREATE VIRTUAL TABLE worklist_words USING fts5(words, tokenize = 'trigram');
    CREATE TABLE tallies (
        state INTEGER, day TEXT, verdict TEXT, reason TEXT, count INTEGER, PRIMARY KEY (state, day, verdict, reason)
    ) WITHOUT ROWID;
    CREATE TABLE reads (
        number INTEGER PRIMARY KEY, film TEXT, patient TEXT, verdict TEXT,
        finding TEXT, referred INTEGER, note TEXT, reader TEXT, time REAL
    );
    CREATE INDEX reads_by_film ON reads (film);
    CREATE TABLE openings (film TEXT, reader TEXT, time REAL);
    CREATE INDEX openings_by_film ON openings (film);
    CREATE TABLE users (name TEXT PRIMARY KEY COLLATE NOCASE, password_hash TEXT);
    """,
)
WITH_WORKLIST = 3  # the first version that lists its cases
