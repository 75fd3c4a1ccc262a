//! Connections, logins, requests and retries. It knows nothing of compaction.
