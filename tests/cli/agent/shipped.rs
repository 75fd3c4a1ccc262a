//! What can be told of the dashboards, alerts and manifests by reading them.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use super::silent_broker;
use crate::support::*;

fn read(path: &str) -> String {
    fs::read_to_string(project_file(path)).unwrap()
}

fn yaml(path: &str) -> Value {
    serde_yaml_ng::from_str(&read(path)).unwrap()
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}")).iter()
}

fn is_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.is_empty())
}

#[test]
fn dashboards_keep_the_rules_of_grafanas_linter() {
    let selector = Regex::new(r"(rate\()?(cleanpoint_\w+)(\{[^}]*\})?(\[[^\]]*\])?").unwrap();
    for file in ["dashboards/overview.json", "dashboards/topic.json"] {
        let dashboard: Value = serde_json::from_str(&read(file)).unwrap();
        assert_eq!(dashboard["editable"], false);
        let variables = &dashboard["templating"]["list"];
        assert_eq!(
            variables[0],
            json!({"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"})
        );
        for (variable, name) in each(variables).skip(1).zip(["job", "instance"]) {
            let fields = ["name", "multi", "allValue", "refresh"].map(|field| &variable[field]);
            assert_eq!(
                json!([fields, variable["datasource"]["uid"]]),
                json!([[name, true, ".+", 2], "${datasource}"])
            );
        }
        for panel in each(&dashboard["panels"]).filter(|panel| panel["type"] != "row") {
            let texts = [
                &panel["title"],
                &panel["description"],
                &panel["fieldConfig"]["defaults"]["unit"],
                &panel["targets"][0]["expr"],
            ];
            assert!(
                texts.into_iter().all(is_text) && panel["datasource"]["uid"] == "${datasource}",
                "{panel}"
            );
            for found in each(&panel["targets"])
                .flat_map(|target| selector.captures_iter(target["expr"].as_str().unwrap()))
            {
                assert!(found[0].contains(r#"job=~"$job", instance=~"$instance""#), "{}", &found[0]);
                let is_rate = found.get(1).is_some() && found[0].ends_with("[$__rate_interval]");
                assert_eq!(
                    found[2].ends_with("_total") || found[2].ends_with("_bucket"),
                    is_rate,
                    "{}",
                    &found[0]
                );
            }
        }
    }
}

#[test]
fn each_alert_has_a_runbook_entry_and_cases_that_fire_and_that_do_not() {
    let (rules, tests, runbook) =
        (yaml("dashboards/alerts.yml"), yaml("dashboards/alerts.test.yml"), read("docs/alerts.md"));
    let (_broker, address) = silent_broker();
    let served = Agent::start(cleanpoint(["agent", "-b", &address])).get("/runbook").body;
    for link in
        Regex::new(r#"<a href="([^"]*)""#).unwrap().captures_iter(served.split_once("<main").unwrap().1)
    {
        let anchor = link[1].strip_prefix('#').expect("the agent serves no other page of the docs");
        assert!(served.contains(&format!(r#" id="{anchor}""#)), "{anchor}");
    }
    let all = each(&rules["groups"]).flat_map(|group| each(&group["rules"]));
    for rule in all.filter(|rule| rule["record"].is_null()) {
        let (name, annotations) = (rule["alert"].as_str().unwrap(), &rule["annotations"]);
        let (_, anchor) = annotations["runbook_url"].as_str().unwrap().split_once('#').unwrap();
        assert!(served.contains(&format!(r#"<h3 id="{anchor}">{name}</h3>"#)), "{name}");
        assert!(runbook.contains(&format!("\n### {name}\n")), "{name}");
        let description = annotations["description"].as_str().unwrap();
        assert!(is_text(&annotations["summary"]) && description.to_lowercase().contains("run `"), "{name}");
        let cases = each(&tests["tests"]).flat_map(|test| each(&test["alert_rule_test"]));
        let fires: Vec<_> = cases
            .filter(|case| case["alertname"] == name)
            .map(|case| case["exp_alerts"][0].is_object())
            .collect();
        assert!(fires.contains(&true) && fires.contains(&false), "{name}");
    }
}

#[test]
fn the_manifests_agree_with_each_other_and_with_the_binary() {
    let [set, service, monitor] = ["statefulset", "service", "servicemonitor"]
        .map(|kind| yaml(&format!("deploy/kubernetes/{kind}.yml")));
    let (pod, spec) = (&set["spec"]["template"], &set["spec"]);
    let container = &pod["spec"]["containers"][0];
    assert_eq!(
        [&spec["selector"]["matchLabels"], &service["spec"]["selector"]],
        [&pod["metadata"]["labels"]; 2]
    );
    assert_eq!(spec["serviceName"], service["metadata"]["name"]);
    assert_eq!(monitor["spec"]["selector"]["matchLabels"], service["metadata"]["labels"]);
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    assert_eq!(service["spec"]["ports"][0]["targetPort"], container["ports"][0]["name"]);
    assert_eq!(container["image"], concat!("cleanpoint:", env!("CARGO_PKG_VERSION")));

    let (listen, args): (Vec<_>, Vec<_>) = each(&container["args"])
        .map(|arg| arg.as_str().unwrap())
        .partition(|arg| arg.starts_with("--listen"));
    assert_eq!(listen, [format!("--listen=0.0.0.0:{}", container["ports"][0]["containerPort"])]);
    let ((_broker, address), dir) = (silent_broker(), scratch_dir());
    fs::write(dir.join("agent.toml"), format!("bootstrap-server = '{address}'")).unwrap();
    let (variable, mount) = (
        container["env"][0]["name"].as_str().unwrap(),
        container["volumeMounts"][0]["mountPath"].as_str().unwrap(),
    );
    let in_pod =
        |arg: &&str| arg.replace(&format!("$({variable})"), "2").replace(mount, dir.to_str().unwrap());
    let agent = Agent::start(cleanpoint(args.iter().map(in_pod)));
    assert_eq!(agent.metrics().sum("shards", ""), spec["replicas"].as_f64());
    for route in [
        &container["livenessProbe"]["httpGet"],
        &container["readinessProbe"]["httpGet"],
        &monitor["spec"]["endpoints"][0],
    ] {
        assert_eq!(agent.get(route["path"].as_str().unwrap()).status, 200);
    }
}
