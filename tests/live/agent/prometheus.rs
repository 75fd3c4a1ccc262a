//! A real Prometheus with the shipped rules, which fire without their usual wait.

use std::collections::BTreeSet;
use std::fs;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::*;

pub struct Prometheus {
    _process: Daemon,
    address: String,
    pub alerts: BTreeSet<String>,
}

impl Prometheus {
    /// Takes each job's name and targets.
    pub fn start(jobs: &[(&str, &[&str])]) -> Self {
        let (dir, address) = (scratch_dir(), format!("127.0.0.1:{}", free_port()));
        let rules = fs::read_to_string(project_file("dashboards/alerts.yml")).unwrap();
        let alerts = rules
            .lines()
            .filter_map(|line| line.trim().strip_prefix("- alert: Cleanpoint"))
            .map(String::from)
            .collect();
        let prompt: Vec<_> = rules.lines().filter(|line| !line.trim().starts_with("for: ")).collect();
        fs::write(dir.join("alerts.yml"), prompt.join("\n")).unwrap();
        let job = |(name, targets): &(&str, &[&str])| json!({"job_name": name, "static_configs": [{"targets": targets}]});
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["alerts.yml"],
            "scrape_configs": Vec::from_iter(jobs.iter().map(job)),
        });
        fs::write(dir.join("prometheus.yml"), config.to_string()).unwrap();
        let flags =
            ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address];
        let process = Invocation::of("prometheus").args(flags).current_dir(dir).spawn();
        eventually(PATIENCE, "Prometheus is ready", || {
            get(&address, "/-/ready").is_ok_and(|reply| reply.status == 200)
        });
        Self { _process: process, address, alerts }
    }

    pub fn query(&self, expression: &str) -> Vec<Value> {
        let encoded: String = expression.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let reply = get(&self.address, &format!("/api/v1/query?query={encoded}")).unwrap();
        assert_eq!(reply.status, 200, "{expression}: {}", reply.body);
        serde_json::from_str::<Value>(&reply.body).unwrap()["data"]["result"].as_array().unwrap().clone()
    }

    /// Waits until the expression gives a number.
    #[track_caller]
    pub fn awaits_data(&self, expression: &str) {
        self.awaits_data_for_each(&[expression.to_owned()]);
    }

    /// A failure names all that gave none.
    #[track_caller]
    pub fn awaits_data_for_each(&self, expressions: &[String]) {
        let is_number =
            |sample: &Value| sample["value"][1].as_str().unwrap().parse().is_ok_and(f64::is_finite);
        let (mut missing, began) = (Vec::from_iter(expressions), Instant::now());
        eventually(PATIENCE * 2, "there is data", || {
            missing.retain(|expression| !self.query(expression).iter().any(is_number));
            assert!(missing.is_empty() || began.elapsed() < PATIENCE, "there is no data for {missing:#?}");
            missing.is_empty()
        });
    }

    /// Waits until the alert fires with this text in its description, and returns its link to the runbook.
    #[track_caller]
    pub fn awaits_alert(&self, name: &str, text: &str) -> String {
        eventually_some(PATIENCE, &format!("{name} fires and says: {text}"), || {
            let reply: Value =
                serde_json::from_str(&get(&self.address, "/api/v1/alerts").ok()?.body).unwrap();
            let mut alerts = reply["data"]["alerts"].as_array()?.iter();
            let alert = alerts.find(|alert| alert["labels"]["alertname"] == format!("Cleanpoint{name}"))?;
            let [description, link] =
                ["description", "runbook_url"].map(|key| alert["annotations"][key].as_str());
            description?.contains(text).then_some(link?.to_owned())
        })
    }

    /// This job's alerts, and any job's that name no topic. Each is its name without the prefix, and its topic.
    pub fn firing(&self, job: &str) -> BTreeSet<String> {
        let alerts = self.query(&format!(r#"ALERTS{{job="{job}"}} or ALERTS{{topic=""}}"#));
        let describe = |alert: &Value| {
            let [name, topic] =
                ["alertname", "topic"].map(|label| alert["metric"][label].as_str().unwrap_or_default());
            format!("{} {topic}", name.trim_start_matches("Cleanpoint")).trim().to_owned()
        };
        alerts.iter().map(describe).collect()
    }
}
