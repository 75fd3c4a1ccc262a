//! A client of Confluent's Schema Registry, and of those that serve its API. Each schema is fetched once.

mod api;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;

use self::api::{Api, RegistryError};
use crate::kafka::client::RegistryConfig;
use crate::kafka::client::http::escaped;
use crate::keys::decode::{AvroSchema, ProtobufSchema, Schema, SchemaId, Schemas};

/// For one schema, however indirect.
const MOST_REFERENCES: usize = 100;
/// A failure stands for this long, so that a registry that is down costs one timeout and not one for each schema.
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub(crate) struct Registry(Result<Mutex<Client>, Arc<str>>);

struct Client {
    api: Api,
    has_contexts: Option<bool>,
    /// An id means the same under every subject, unless the registry has contexts.
    schemas: HashMap<(SchemaId, Option<String>), Arc<Schema>>,
    references: HashMap<(String, i64), Arc<Registered>>,
    failures: HashMap<(SchemaId, Option<String>), (Instant, RegistryError)>,
    outage: Option<(Instant, RegistryError)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    schema_type: Option<String>,
    subject: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Registry {
    /// Settings that are wrong matter only once a schema is needed. Until then they are a producer's own affair.
    pub fn new(config: Result<RegistryConfig, String>) -> Self {
        let client = |config| {
            let (schemas, references, failures) = Default::default();
            Client { api: Api::new(config), has_contexts: None, schemas, references, failures, outage: None }
        };
        let unusable = |why: String| {
            format!("the registry's settings are wrong: {}", why.replace('\n', ". ").trim_end_matches('.'))
                .into()
        };
        Self(config.map(client).map(Mutex::new).map_err(unusable))
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Registry")
    }
}

impl Schemas for Registry {
    fn get(&self, id: SchemaId, subject: &str) -> Result<Arc<Schema>, Arc<str>> {
        // The lock is held during a fetch, which is what makes it the only one.
        let mut client = self.0.as_ref().map_err(Arc::clone)?.lock();
        let schema = client.get(id, subject);
        if let Err(error @ RegistryError::Down(_)) = &schema {
            client.outage.get_or_insert((Instant::now(), error.clone()));
        }
        schema.map_err(|error| error.to_string().into())
    }
}

impl Client {
    fn get(&mut self, id: SchemaId, subject: &str) -> Result<Arc<Schema>, RegistryError> {
        let deadline = Instant::now() + self.api.config.timeout;
        self.outage.take_if(|(since, _)| since.elapsed() > RETRY_AFTER);
        self.failures.retain(|_, (since, _)| since.elapsed() <= RETRY_AFTER);
        let is_by_subject = matches!(id, SchemaId::Number(_)) && self.has_contexts(deadline)?;
        let key = (id, is_by_subject.then(|| subject.to_owned()));
        if let Some(schema) = self.schemas.get(&key) {
            return Ok(Arc::clone(schema));
        }
        if let Some((_, error)) = self.outage.as_ref().or(self.failures.get(&key)) {
            return Err(error.clone());
        }
        let fetched = self.fetch(id, subject, deadline).map(Arc::new);
        match &fetched {
            Ok(schema) => drop(self.schemas.insert(key, Arc::clone(schema))),
            Err(error) => drop(self.failures.insert(key, (Instant::now(), error.clone()))),
        }
        fetched
    }

    fn has_contexts(&mut self, deadline: Instant) -> Result<bool, RegistryError> {
        let has_contexts = match (self.has_contexts, &self.outage) {
            (Some(known), _) => known,
            (None, Some((_, error))) => return Err(error.clone()),
            (None, None) => match self.api.get::<Vec<String>>("/contexts", deadline) {
                Ok(contexts) => contexts.len() > 1,
                Err(RegistryError::NotFound) => false,
                // A login that may not list them may still read from them.
                Err(RegistryError::OfSchema(_)) => true,
                Err(down) => return Err(down),
            },
        };
        Ok(*self.has_contexts.insert(has_contexts))
    }

    fn fetch(&mut self, id: SchemaId, subject: &str, deadline: Instant) -> Result<Schema, RegistryError> {
        let own: Registered = match id {
            SchemaId::Number(id) => {
                match self.api.get(&format!("/schemas/ids/{id}?subject={}", escaped(subject)), deadline) {
                    // A copy of a topic, or a producer that names subjects after records, has no subject of the topic's.
                    Err(RegistryError::NotFound) => self.api.get(&format!("/schemas/ids/{id}"), deadline)?,
                    answer => answer?,
                }
            }
            _ => self.api.get(&format!("/schemas/guids/{id}"), deadline)?,
        };
        let unreadable = |why| RegistryError::OfSchema(format!("that schema cannot be read: {why}"));
        let mut imports = Vec::new();
        match own.schema_type.as_deref().unwrap_or("AVRO") {
            "AVRO" => {
                self.gather(&own, &mut Vec::new(), &mut imports, deadline)?;
                let texts = imports.iter().map(|(_, text)| &**text).chain([&*own.schema]);
                AvroSchema::parse(texts).map(Schema::Avro).map_err(unreadable)
            }
            "PROTOBUF" => {
                self.gather(&own, &mut Vec::new(), &mut imports, deadline)?;
                ProtobufSchema::parse(&own.schema, imports).map(Schema::Protobuf).map_err(unreadable)
            }
            "JSON" => Ok(Schema::Json),
            _ => Err(unreadable("it is neither Avro, Protobuf nor JSON Schema".to_owned())),
        }
    }

    /// Adds the name and text of all that a schema refers to, each after those that it refers to in turn.
    fn gather(
        &mut self,
        of: &Registered,
        seen: &mut Vec<String>,
        texts: &mut Vec<(String, String)>,
        deadline: Instant,
    ) -> Result<(), RegistryError> {
        let refuse = |why: String| Err(RegistryError::OfSchema(why));
        // A subject in a context is written `:.context:name`, and its references stay in that context.
        let context = of.subject.as_deref().and_then(|subject| subject.strip_prefix(":.")?.split_once(':'));
        for Reference { name, subject, version } in of.references.iter().flatten() {
            if seen.contains(name) {
                continue;
            }
            seen.push(name.clone());
            if seen.len() > MOST_REFERENCES {
                return refuse(format!(
                    "that schema has more than the limit of {MOST_REFERENCES} references"
                ));
            }
            let subject = match context {
                _ if subject.trim_matches('.').is_empty() => {
                    return refuse("one of its references names no subject".into());
                }
                Some((context, _)) if !subject.starts_with(":.") => format!(":.{context}:{subject}"),
                _ => subject.clone(),
            };
            let referred = self.reference(subject, *version, deadline)?;
            self.gather(&referred, seen, texts, deadline)?;
            texts.push((name.clone(), referred.schema.clone()));
        }
        Ok(())
    }

    fn reference(
        &mut self,
        subject: String,
        version: i64,
        deadline: Instant,
    ) -> Result<Arc<Registered>, RegistryError> {
        // Old keys outlive the version that they were written with.
        let path = format!("/subjects/{}/versions/{version}?deleted=true", escaped(&subject));
        if let Some(known) = self.references.get(&(subject.clone(), version)) {
            return Ok(Arc::clone(known));
        }
        let fetched = match self.api.get(&path, deadline) {
            Err(RegistryError::NotFound) => {
                Err(RegistryError::OfSchema("the registry lacks one of its references".into()))
            }
            answer => answer,
        };
        Ok(Arc::clone(self.references.entry((subject, version)).or_insert(Arc::new(fetched?))))
    }
}
