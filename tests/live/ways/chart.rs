//! The Helm chart, as helm renders it. No Kubernetes runs here, so the test takes the kubelet's part.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/helm/cleanpoint");

/// The values that docs/deploying.md shows.
fn documented() -> Value {
    let page = fs::read_to_string(project_file("docs/deploying.md")).unwrap();
    serde_yaml_ng::from_str(page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0).unwrap()
}

fn helm(args: &[&str], values: &Value) -> Outcome {
    let file = scratch_dir().join("values.json");
    fs::write(&file, values.to_string()).unwrap();
    Invocation::of("helm").args(args).args(["--kube-version=1.28.0", "--values"]).arg(file).run()
}

struct Rendered(Vec<Value>);

impl Rendered {
    fn new(chart: &str, values: &Value) -> Self {
        let text = helm(&["template", "prod", chart], values).exits(0).stdout;
        Self(
            serde_yaml_ng::Deserializer::from_str(&text)
                .map(|one| Value::deserialize(one).unwrap())
                .collect(),
        )
    }

    fn get(&self, kind: &str, name: &str) -> &Value {
        let found = self.0.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("no {kind} {name} in {:#?}", self.0))
    }

    fn main(&self, kind: &str) -> &Value {
        self.get(kind, "prod-cleanpoint")
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

#[test]
fn it_lints_and_its_objects_find_each_other() {
    helm(&["lint", "--strict", CHART], &documented()).exits(0);
    let all = Rendered::new(CHART, &documented());
    let [set, service, monitor, rule] =
        ["StatefulSet", "Service", "ServiceMonitor", "PrometheusRule"].map(|kind| all.main(kind));
    let pod = &set["spec"]["template"];
    for (selector, selected) in [
        (&set["spec"]["selector"]["matchLabels"], pod),
        (&service["spec"]["selector"], pod),
        (&monitor["spec"]["selector"]["matchLabels"], service),
        (&json!({"release": "monitoring"}), monitor),
        (&json!({"release": "monitoring"}), rule),
        (&json!({"grafana_dashboard": "1"}), all.get("ConfigMap", "prod-cleanpoint-dashboards")),
    ] {
        for (name, value) in selector.as_object().unwrap() {
            assert_eq!(&selected["metadata"]["labels"][name], value, "{selected}");
        }
    }
    let (container, port) = (&pod["spec"]["containers"][0], &service["spec"]["ports"][0]);
    assert_eq!(set["spec"]["serviceName"], service["metadata"]["name"]);
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], port["name"]);
    assert_eq!(port["targetPort"], container["ports"][0]["name"]);
    assert!(text(&container["image"]).ends_with(concat!(":", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn a_packaged_chart_carries_the_one_copy_of_the_rules_and_the_dashboards() {
    let dir = scratch_dir();
    Invocation::of("helm").args(["package", CHART]).current_dir(&dir).run().exits(0);
    let package = dir.join(concat!("cleanpoint-", env!("CARGO_PKG_VERSION"), ".tgz"));
    let all = Rendered::new(package.to_str().unwrap(), &documented());
    let shipped = |name: &str| fs::read_to_string(project_file("dashboards").join(name)).unwrap();
    assert_eq!(
        all.main("PrometheusRule")["spec"],
        serde_yaml_ng::from_str::<Value>(&shipped("alerts.yml")).unwrap()
    );

    let names = fs::read_dir(project_file("dashboards")).unwrap().map(|file| file.unwrap().file_name());
    let dashboards = names.map(|name| name.into_string().unwrap()).filter(|name| name.ends_with(".json"));
    let wanted = Value::from_iter(dashboards.map(|name| (format!("cleanpoint-{name}"), shipped(&name))));
    assert_eq!(all.get("ConfigMap", "prod-cleanpoint-dashboards")["data"], wanted);
}

#[test]
fn it_needs_only_an_image_and_gives_every_mount_a_volume() {
    helm(&["template", CHART], &json!({})).exits(1).complains("Set image.repository");
    helm(&["template", CHART], &json!({"image": {"repository": "a"}, "shards": 0}))
        .exits(1)
        .complains("shards");
    for is_kept in [true, false] {
        let all =
            Rendered::new(CHART, &json!({"image": {"repository": "a"}, "persistence": {"enabled": is_kept}}));
        assert!(all.0.iter().all(|object| ["v1", "apps/v1"].contains(&text(&object["apiVersion"]))));
        let set = &all.main("StatefulSet")["spec"];
        let pod = &set["template"]["spec"];
        let claims: Vec<_> = each(&set["volumeClaimTemplates"]).map(|claim| &claim["metadata"]).collect();
        assert_eq!(claims.len(), usize::from(is_kept));
        for mount in each(&pod["containers"][0]["volumeMounts"]) {
            let volumes = each(&pod["volumes"]).chain(claims.iter().copied());
            assert_eq!(volumes.filter(|volume| volume["name"] == mount["name"]).count(), 1, "{mount}");
        }
    }
}

#[test]
fn its_shards_watch_each_topic_once_and_keep_their_state_on_the_volume() {
    let prefix = unique_name("chart");
    for topic in (0..6).map(|_| shared().topic(&prefix).create()) {
        topic.write([put("alice", "free"), put("alice", "paid")]);
    }
    let mut values = documented();
    values["bootstrapServer"] = shared().bootstrap().into();
    values["extraArgs"] = json!([format!("--include={prefix}-.*"), "--interval=200ms"]);
    let all = Rendered::new(CHART, &values);

    let mut watched = 0.0;
    for index in 0..all.main("StatefulSet")["spec"]["replicas"].as_u64().unwrap() {
        let root = scratch_dir();
        let mut agent = start_pod(&all, index, &root);
        let metrics = agent.metrics();
        assert_eq!(metrics.sum("shard_info", &format!(r#"shard="{index}",shards="3""#)), Some(1.0));
        assert_eq!(metrics.sum("max_stale_seconds", "").is_some(), metrics.sum("topic_info", "").is_some());
        watched += metrics.sum("topic_info", &prefix).unwrap_or(0.0);
        assert!(agent.process.stop().success());
        assert!(fs::read_dir(root.join("state/agent")).unwrap().next().is_some());
    }
    assert_eq!(watched, 6.0);
}

/// Each volume is the directory of its name below `root`. Only the address to listen on is not the chart's.
fn start_pod(all: &Rendered, index: u64, root: &Path) -> Agent {
    let pod = &all.main("StatefulSet")["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    let mut args: Vec<_> = each(&container["args"]).map(|arg| text(arg).to_owned()).collect();
    let listen = format!("--listen=0.0.0.0:{}", container["ports"][0]["containerPort"]);
    args.remove(args.iter().position(|arg| *arg == listen).unwrap());
    let mut replace =
        |from: String, to: String| args.iter_mut().for_each(|arg| *arg = arg.replace(&from, &to));
    replace(format!("$({})", text(&container["env"][0]["name"])), index.to_string());
    // In reverse, because the directories that stand for the volumes may lie below /tmp, which is the last mount.
    for mount in container["volumeMounts"].as_array().unwrap().iter().rev() {
        let volume = root.join(text(&mount["name"]));
        fs::create_dir(&volume).unwrap();
        replace(format!("={}", text(&mount["mountPath"])), format!("={}", volume.display()));
    }
    let sources = &pod["volumes"][0]["projected"]["sources"];
    for (name, content) in
        all.get("ConfigMap", text(&sources[0]["configMap"]["name"]))["data"].as_object().unwrap()
    {
        fs::write(root.join("config").join(name), text(content)).unwrap();
    }
    assert_eq!(sources[1]["secret"]["name"], documented()["existingSecret"]);
    fs::write(root.join("config/client.properties"), "client.id=chart\n").unwrap();

    let agent = Agent::start(cleanpoint(args)).ready();
    let scrape = &all.main("ServiceMonitor")["spec"]["endpoints"][0];
    for route in [&container["livenessProbe"]["httpGet"], &container["readinessProbe"]["httpGet"], scrape] {
        assert_eq!(agent.get(text(&route["path"])).status, 200);
    }
    agent
}
