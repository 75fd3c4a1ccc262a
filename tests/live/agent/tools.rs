//! The shipped files, as the tools that read them see them.

use serde_json::Value;

use crate::support::*;

fn tool(name: &str) -> Invocation {
    Invocation::of(name).current_dir(project_file(""))
}

#[test]
fn the_alerts_fire_in_their_cases_and_in_no_other() {
    tool("promtool").args(["check", "rules", "dashboards/alerts.yml"]).run().exits(0);
    tool("promtool").args(["test", "rules", "dashboards/alerts.test.yml"]).run().exits(0);
    tool("promtool")
        .args(["check", "config", "--syntax-only", "deploy/compose/prometheus.yml"])
        .run()
        .exits(0);
}

#[test]
fn compose_accepts_the_file_with_pinned_images_loopback_ports_and_mounts_that_exist() {
    tool("docker-compose").args(["--profile", "redpanda", "config"]).run().exits(0).prints("agent-redpanda");
    let text = std::fs::read_to_string(project_file("docker-compose.yml")).unwrap();
    let mut file: serde_yaml_ng::Value = serde_yaml_ng::from_str(&text).unwrap();
    file.apply_merge().unwrap();
    let file = serde_json::to_value(file).unwrap();
    let pinned = regex::Regex::new(r":v?\d+\.\d+\.\d+$").unwrap();
    for (name, service) in file["services"].as_object().unwrap() {
        let list = |key: &str| service[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        assert!(service["build"] == "." || pinned.is_match(service["image"].as_str().unwrap()), "{name}");
        assert!(list("ports").all(|port| port.starts_with("127.0.0.1:")), "{name}");
        for (source, _) in list("volumes").filter_map(|volume| volume.strip_prefix("./")?.split_once(':')) {
            assert!(project_file(source).exists(), "{source}");
        }
    }
}
