//! A broker with every kind of listener and the authorizer on, and the files that its clients need.

use std::path::PathBuf;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::support::*;

/// Of every user and store, and of nothing else, so that any output can be searched for it.
pub const PASSWORD: &str = "hunter2-x9";
/// How long a login lasts on the SASL_PLAINTEXT listener.
pub const LOGIN_MS: i64 = 2_000;

const MAKE_STORES: &str = r#"
key() { openssl genpkey -quiet -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1.key"; }
for ca in ca other-ca; do key $ca; openssl req -x509 -key $ca.key -subj /CN=$ca -days 2 -out $ca.pem; done
issue() {
  key "$1"
  openssl req -x509 -key "$1.key" -subj "/CN=$1" -CA "$2.pem" -CAkey "$2.key" -days 2 -out "$1.pem" \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
  openssl pkcs12 -export -inkey "$1.key" -in "$1.pem" -certfile "$2.pem" -name own -passout env:PW -out "$1.p12"
}
issue broker ca; issue reader ca; issue stranger other-ca
openssl pkcs8 -topk8 -in reader.key -passout env:PW -out reader-locked.key
openssl pkcs12 -export -nokeys -in ca.pem -passout env:PW -out openssl-ca.p12
keytool() { command keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt "$@"; }
keytool -importcert -file ca.pem -storetype JKS -keystore ca.jks -storepass "$PW"
keytool -importcert -file ca.pem -keystore really-pkcs12.jks -storepass "$PW"
keytool -importkeystore -srckeystore reader.p12 -srcstorepass "$PW" -srcalias own -deststoretype JKS \
  -destkeystore reader.jks -deststorepass "$PW" -destkeypass "key-$PW"
"#;

const GRANT: &str = r#"
scram() { kafka-configs.sh --bootstrap-server "$AT" --alter --entity-type users --entity-name "scram$1" \
  --add-config "SCRAM-SHA-$1=[password=$PW]"; }
grant() { kafka-acls.sh --bootstrap-server "$AT" --add --topic secured --resource-pattern-type prefixed "$@"; }
scram 256 & jobs=($!)
scram 512 & jobs+=($!)
grant --operation Read --allow-principal=User:{reader,CN=reader,scram256,scram512,noconfigs} & jobs+=($!)
grant --operation DescribeConfigs --allow-principal=User:{reader,CN=reader,scram256,scram512,noread}
for job in "${jobs[@]}"; do wait "$job"; done
"#;

pub struct Secured {
    pub broker: Broker,
    /// The stores, and where `cleanpoint` runs.
    pub dir: PathBuf,
    /// alice=free, bob=free, alice=paid.
    pub topic: Topic,
    listeners: [(&'static str, u16); 4],
}

pub fn secured() -> &'static Secured {
    static SECURED: LazyLock<Secured> = LazyLock::new(Secured::start);
    &SECURED
}

impl Secured {
    fn start() -> Self {
        let dir = scratch_dir();
        bash(MAKE_STORES).env("PW", PASSWORD).current_dir(&dir).run().exits(0);
        let listeners = ["SSL", "MUTUAL", "SASL_PLAINTEXT", "SASL_SSL"].map(|name| (name, free_port()));
        let protocols = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,MUTUAL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL";
        let authorizer = match kafka_version().starts_with("2.") {
            true => "kafka.security.authorizer.AclAuthorizer",
            false => "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        };
        let mut builder = Broker::builder()
            .listeners(&listeners)
            .set("listener.security.protocol.map", protocols)
            .set("listener.name.mutual.ssl.client.auth", "required")
            .set("ssl.keystore.location", dir.join("broker.p12").display())
            .set("ssl.keystore.type", "PKCS12")
            .set("ssl.keystore.password", PASSWORD)
            .set("ssl.truststore.location", dir.join("ca.jks").display())
            .set("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER")
            .set("listener.name.sasl_ssl.sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-512,OAUTHBEARER")
            .set("listener.name.sasl_plaintext.oauthbearer.connections.max.reauth.ms", LOGIN_MS)
            .set("authorizer.class.name", authorizer)
            .set("super.users", "User:ANONYMOUS");
        let users = ["reader", "noread", "noconfigs", "nobody"]
            .map(|user| format!("user_{user}=\"{PASSWORD}\""))
            .join(" ");
        let modules = [
            ("plain", format!("plain.PlainLoginModule required {users}")),
            ("scram-sha-256", "scram.ScramLoginModule required".to_owned()),
            ("scram-sha-512", "scram.ScramLoginModule required".to_owned()),
            (
                "oauthbearer",
                "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=b".to_owned(),
            ),
        ];
        for (mechanism, module) in modules {
            for listener in ["sasl_plaintext", "sasl_ssl"] {
                let key = format!("listener.name.{listener}.{mechanism}.sasl.jaas.config");
                builder = builder.set(&key, format!("org.apache.kafka.common.security.{module};"));
            }
        }
        let broker = builder.start_for_good();
        bash(GRANT).env("PW", PASSWORD).env("AT", broker.bootstrap()).run().exits(0);
        let topic = broker.topic("secured").create();
        topic.write([put("alice", "free"), put("bob", "free"), put("alice", "paid")]);
        std::fs::write(dir.join("token"), token(3_600) + "\n").unwrap();
        Self { broker, dir, topic, listeners }
    }

    pub fn address(&self, listener: &str) -> String {
        let port = self.listeners.iter().find(|(name, _)| *name == listener).map(|(_, port)| port);
        port.map_or_else(|| self.broker.bootstrap().to_owned(), |port| format!("127.0.0.1:{port}"))
    }

    /// `cleanpoint COMMAND` on a listener, with a properties file in which `$PW` stands for the password.
    pub fn cleanpoint(&self, command: &str, listener: &str, properties: &str) -> Invocation {
        let file = self.dir.join(unique_name("client"));
        std::fs::write(&file, properties.replace("$PW", PASSWORD)).unwrap();
        cleanpoint([command, "-b", &self.address(listener), "-F"]).arg(file).current_dir(&self.dir)
    }

    /// Runs `check` on the topic, and asserts that no password shows.
    pub fn check(&self, listener: &str, properties: &str, more: &[&str]) -> Outcome {
        let check = self.cleanpoint("check", listener, properties).args(["-t", &self.topic.name]).args(more);
        let outcome = check.env("KAFKA_SECRET", PASSWORD).json().run();
        assert!(!outcome.stdout.contains(PASSWORD) && !outcome.stderr.contains(PASSWORD), "{outcome}");
        outcome
    }
}

/// An unsigned token of the user `reader`, which the broker's default validator takes.
pub fn token(seconds: i64) -> String {
    let claims = format!(r#"{{"sub":"reader","exp":{}}}"#, now_ms() / 1000 + seconds);
    format!(
        "{}.{}.",
        BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#),
        BASE64_URL_SAFE_NO_PAD.encode(claims)
    )
}
