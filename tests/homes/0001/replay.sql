BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE failures (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	task VARCHAR NOT NULL, 
	task_path VARCHAR NOT NULL, 
	task_digest VARCHAR NOT NULL, 
	trajectory_id VARCHAR NOT NULL, 
	agent VARCHAR NOT NULL, 
	origin VARCHAR NOT NULL, 
	actions INTEGER NOT NULL, 
	differences JSON NOT NULL, 
	fidelity VARCHAR, 
	first_divergence INTEGER, 
	wreckage_reward DOUBLE, 
	exclusion VARCHAR, 
	CONSTRAINT pk_failures PRIMARY KEY (id)
);
INSERT INTO "failures" VALUES('f-9ae074fdd7','2026-12-25 07:08:20.577663','greeting','/tasks/greeting','7ea71c153bb45eb9','a492d7f41c5d3d7a','scripted','recorded in run r-dcaadb1531',1,'[]','exact',NULL,0.0,NULL);
CREATE TABLE runs (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	kind VARCHAR NOT NULL, 
	options JSON NOT NULL, 
	CONSTRAINT pk_runs PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('r-dcaadb1531','2026-12-25 07:08:13.838308','solve','{"agents": [{"agent": {"name": "scripted", "api_key_env": "OPENAI_API_KEY", "temperature": null, "max_reply_tokens": 4096, "max_context_tokens": null, "text_only": false, "usd_per_million": null, "request_timeout_sec": 300}, "limits": {"max_turns": 30, "timeout_sec": null, "max_tokens": null, "max_usd": null, "command_timeout_sec": 60}}], "network": {"agent": false, "verifier": false}}');
INSERT INTO "runs" VALUES('r-36c11952c4','2026-12-25 07:08:24.564055','recover','{"agents": [{"agent": {"name": "scripted", "api_key_env": "OPENAI_API_KEY", "temperature": null, "max_reply_tokens": 4096, "max_context_tokens": null, "text_only": false, "usd_per_million": null, "request_timeout_sec": 300}, "limits": {"max_turns": 30, "timeout_sec": null, "max_tokens": null, "max_usd": null, "command_timeout_sec": 60}}], "network": {"agent": false, "verifier": false}}');
CREATE TABLE trials (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	run_id VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	task VARCHAR NOT NULL, 
	task_digest VARCHAR NOT NULL, 
	agent VARCHAR NOT NULL, 
	status VARCHAR NOT NULL, 
	verifier_output VARCHAR NOT NULL, 
	tests JSON NOT NULL, 
	undone_actions JSON NOT NULL, 
	warnings JSON NOT NULL, 
	attempt INTEGER NOT NULL, 
	failure_id VARCHAR, 
	cause VARCHAR, 
	reason VARCHAR, 
	stop_reason VARCHAR, 
	trajectory_id VARCHAR, 
	input_tokens INTEGER, 
	cached_tokens INTEGER, 
	output_tokens INTEGER, 
	turns INTEGER, 
	rollback_distance INTEGER, 
	reward DOUBLE, 
	usd DOUBLE, 
	seconds DOUBLE, 
	CONSTRAINT pk_trials PRIMARY KEY (id), 
	CONSTRAINT fk_trials_run_id FOREIGN KEY(run_id) REFERENCES runs (id), 
	CONSTRAINT fk_trials_failure_id FOREIGN KEY(failure_id) REFERENCES failures (id), 
	CONSTRAINT ck_trials_reward_only_if_scored CHECK ((status = 'scored') = (reward IS NOT NULL))
);
INSERT INTO "trials" VALUES('t-1471229d7b4b','2026-12-25 07:08:20.584780','r-dcaadb1531','clean','greeting','7ea71c153bb45eb9','scripted','scored','1d0
< hello
','{}','[]','[]',1,'f-9ae074fdd7',NULL,NULL,'done','a492d7f41c5d3d7a',2000,NULL,20,2,NULL,0.0,NULL,0.155);
INSERT INTO "trials" VALUES('t-cceb6541c11a','2026-12-25 07:08:26.095752','r-36c11952c4','recovery','greeting','7ea71c153bb45eb9','scripted','scored','','{}','[]','[]',1,'f-9ae074fdd7',NULL,NULL,'done','5b3fea7a4f4a37fb',2000,NULL,20,2,0,1.0,NULL,0.112);
CREATE INDEX ix_trials_run_id ON trials (run_id);
CREATE INDEX ix_trials_failure_id ON trials (failure_id);
CREATE INDEX ix_trials_task_digest ON trials (task_digest);
COMMIT;
