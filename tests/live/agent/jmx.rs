//! Prometheus's JMX exporter in a broker, as docker-compose.yml has it.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

const VERSION: &str = "1.0.1";

pub struct JmxExporter {
    pub address: String,
    config: PathBuf,
}

impl JmxExporter {
    /// With the shipped rules.
    pub fn new() -> Self {
        let config = scratch_dir().join("jmx-exporter.yml");
        fs::copy(project_file("deploy/compose/jmx-exporter.yml"), &config).unwrap();
        Self { address: format!("127.0.0.1:{}", free_port()), config }
    }

    pub fn jvm_option(&self) -> String {
        let compose = fs::read_to_string(project_file("docker-compose.yml")).unwrap();
        assert!(compose.contains(&format!("jmx_prometheus_javaagent:{VERSION}")));
        let jar =
            Invocation::of(project_file("scripts/kafka")).args(["jmx-exporter", VERSION]).run().exits(0);
        format!("-javaagent:{}={}:{}", jar.stdout.trim(), self.address, self.config.display())
    }

    /// The exporter reads its file again, and then gives the gauges their other names.
    pub fn drop_rules(&self) {
        fs::write(&self.config, "includeObjectNames: ['kafka.log:*']").unwrap();
    }
}
