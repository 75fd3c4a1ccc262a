//! The result of taking bytes apart, and why that can fail.

use std::sync::Arc;

use super::{Data, SchemaId, Window};
use crate::text;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Decoded {
    pub data: Data,
    pub layers: Layers,
    /// What the same bytes may also be, where the topic does not settle it.
    pub other_reading: Option<Data>,
}

/// What was taken off, outermost first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Layers {
    pub window: Option<Window>,
    /// In a prefix. An id in a header is no part of the key.
    pub schema: Option<SchemaId>,
    pub has_schema_header: bool,
    pub format: Format,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub(crate) enum Format {
    #[default]
    Text,
    #[strum(serialize = "JSON")]
    Json,
    #[strum(serialize = "Connect envelope")]
    ConnectEnvelope,
    #[strum(serialize = "Connect struct")]
    Struct,
    #[strum(serialize = "Avro")]
    Avro,
    #[strum(serialize = "Protobuf")]
    Protobuf,
    Short,
    Int,
    Long,
    #[strum(serialize = "binary UUID")]
    Uuid,
    #[strum(serialize = "foreign-key subscription")]
    ForeignKey,
    Binary,
}

impl Decoded {
    pub(super) fn new(data: Data, format: Format) -> Self {
        Self { data, layers: Layers { format, ..Layers::default() }, other_reading: None }
    }

    pub(super) fn without_types(mut self) -> Self {
        self.data.forget_types();
        self
    }

    pub(super) fn within(self, window: Window) -> Self {
        Self { layers: Layers { window: Some(window), ..self.layers }, ..self }
    }

    /// As `export --decode` writes a key. Two keys that differ in their window differ here too.
    pub fn with_window(self) -> Data {
        let field = |name: &str, value| (name.to_owned(), value);
        let window = match self.layers.window {
            None => return self.data,
            Some(Window::Time { start, sequence }) => {
                [field("start", Data::number(start)), field("sequence", Data::number(sequence))]
            }
            Some(Window::Session { start, end }) => {
                [field("start", Data::number(start)), field("end", Data::number(end))]
            }
            Some(Window::Join { time, is_left }) => {
                [field("time", Data::number(time)), field("left", Data::Bool(is_left))]
            }
        };
        Data::Record([field("key", self.data)].into_iter().chain(window).collect())
    }
}

impl Layers {
    /// `Avro, schema 7`. It names no key.
    pub fn describe(self) -> String {
        let schema = self.schema.map(|id| format!(", schema {id}"));
        format!("{}{}", self.format.into_str(), schema.unwrap_or_default())
    }
}

/// Completes "some keys".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Undecodable {
    #[error("have schema {}, and cannot be read without it", .0.abbreviated())]
    NoSchema(SchemaId),
    #[error("have schema {}, but {}", .0.abbreviated(), .1)]
    Registry(SchemaId, Arc<str>),
    #[error("do not fit their schema, {0}")]
    Misfit(SchemaId),
    #[error("are larger than the limit of {}", text::size(*.0 as u64))]
    TooLarge(usize),
    #[error("nest more than {0} levels deep")]
    TooDeep(usize),
    #[error("are binary, in a format that is not known")]
    Binary,
}

impl Undecodable {
    pub fn is_framed(&self) -> bool {
        matches!(self, Self::NoSchema(_) | Self::Registry(..) | Self::Misfit(_))
    }

    /// What would get them read.
    pub fn next_step(&self) -> Option<&'static str> {
        match self {
            Self::NoSchema(SchemaId::Glue(_)) => None,
            Self::NoSchema(_) => {
                Some("Give --schema-registry URL, or schema.registry.url in the file of -F.")
            }
            Self::Registry(..) | Self::Misfit(_) => Some(
                "Check that --schema-registry names the registry of this topic's producers, and its login.",
            ),
            Self::TooLarge(_) | Self::TooDeep(_) | Self::Binary => None,
        }
    }
}
