//! Protobuf messages, read under the writer's schema.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};
use protox::prost_reflect::{
    DynamicMessage, FieldDescriptor, FileDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage, Value,
};

use super::frame::MessageType;
use super::{DEEPEST, Data};
use crate::kafka::cursor::varint;

/// Files that Confluent's registry takes as known, and so never serves. Only their names and numbers matter here.
const BUILT_IN: [(&str, &str); 7] = [
    (
        "confluent/meta.proto",
        "package confluent; import 'google/protobuf/descriptor.proto';
         message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
         extend google.protobuf.FileOptions { Meta file_meta = 1088; }
         extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
         extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
         extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
         extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    ("google/type/decimal.proto", "package google.type; message Decimal { string value = 1; }"),
    (
        "google/type/latlng.proto",
        "package google.type; message LatLng { double latitude = 1; double longitude = 2; }",
    ),
    (
        "google/type/money.proto",
        "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

#[derive(Debug)]
pub(crate) struct ProtobufSchema(FileDescriptor);

/// By the names under which they are imported. It never reads a disk.
struct Files(HashMap<String, String>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let Some(text) = self.0.get(name) else {
            let built_in = BUILT_IN.iter().find(|(own, _)| *own == name);
            let (_, text) = built_in.ok_or_else(|| protox::Error::file_not_found(name))?;
            return File::from_source(name, &format!("syntax = 'proto3'; {text}"));
        };
        // Confluent's Python client registers a descriptor in place of the text.
        let Ok(descriptor) = STANDARD.decode(text) else { return File::from_source(name, text) };
        let file = File::decode_file_descriptor_proto(&descriptor[..]).map_err(protox::Error::new)?;
        let mut file = file.file_descriptor_proto().clone();
        file.name = Some(name.to_owned());
        Ok(File::from_file_descriptor_proto(file))
    }
}

impl ProtobufSchema {
    /// Takes the schema's text, and the name and text of each file that it imports.
    pub fn parse(text: &str, imports: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        const OWN: &str = "the-registered-schema.proto";
        let files: HashMap<_, _> = imports.into_iter().chain([(OWN.to_owned(), text.to_owned())]).collect();
        if files.values().any(|text| nests_too_deeply(text)) {
            return Err(format!("it nests more than {DEEPEST} levels deep"));
        }
        let mut resolver = ChainFileResolver::new();
        resolver.add(GoogleFileResolver::new());
        resolver.add(Files(files));
        let mut compiler = protox::Compiler::with_file_resolver(resolver);
        compiler.open_file(OWN).map_err(|error| error.to_string())?;
        compiler.descriptor_pool().get_file_by_name(OWN).map(Self).ok_or_else(|| "it is empty".to_owned())
    }

    /// `None` unless the schema accounts for every byte.
    pub(super) fn read(&self, kind: &MessageType, mut bytes: &[u8]) -> Option<Data> {
        let kind = match kind {
            MessageType::Named(name) => self.named(name)?,
            MessageType::Indexes(indexes) if indexes.is_empty() => self.0.messages().next()?,
            MessageType::Indexes(indexes) => self.indexed(&mut &indexes[..])?,
            MessageType::BeforePayload => {
                self.referred_to(&mut bytes).or_else(|| self.indexed(&mut bytes))?
            }
        };
        message(&DynamicMessage::decode(kind, bytes).ok()?)
    }

    fn named(&self, name: &str) -> Option<MessageDescriptor> {
        let in_package = format!("{}.{name}", self.0.package_name());
        [&in_package, name].iter().find_map(|name| self.0.parent_pool().get_message_by_name(name))
    }

    /// Apicurio writes a small message first, whose only field is the type's name.
    fn referred_to(&self, rest: &mut &[u8]) -> Option<MessageDescriptor> {
        let [size, 0x0a, length, after @ ..] = *rest else { return None };
        let (name, payload) = after.split_at_checked(usize::from(*length))?;
        let kind = self.named(str::from_utf8(name).ok().filter(|_| usize::from(*size) == name.len() + 2)?)?;
        *rest = payload;
        Some(kind)
    }

    /// Confluent writes a count, and that many indexes into nested messages. `04 04 02` is the second message within
    /// the third, and a lone `00` the first.
    fn indexed(&self, rest: &mut &[u8]) -> Option<MessageDescriptor> {
        let mut next = || usize::try_from(varint(rest)?).ok();
        let count = next()?;
        let outermost = self.0.messages().nth(if count == 0 { 0 } else { next()? })?;
        (1..count).try_fold(outermost, |outer, _| {
            let index = next()?;
            // The entry type of a map is no message in the text, and Java's client does not count it.
            outer.child_messages().filter(|inner| !inner.is_map_entry()).nth(index)
        })
    }
}

/// The compiler's parser would run out of stack. Brackets in comments and strings count too, but only when they open.
fn nests_too_deeply(text: &str) -> bool {
    let code = regex::Regex::new(r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#)
        .expect("a fixed pattern");
    let mut depth = 0_usize;
    code.replace_all(text, "").bytes().any(|byte| {
        depth =
            (depth + usize::from(b"{<[".contains(&byte))).saturating_sub(usize::from(b"}>]".contains(&byte)));
        depth > DEEPEST
    })
}

fn message(message: &DynamicMessage) -> Option<Data> {
    let kind = message.descriptor();
    if message.unknown_fields().next().is_some() {
        return None;
    }
    if kind.full_name() == "confluent.type.Decimal" {
        let scale = message.get_field_by_name("scale")?.as_i32()?.try_into().ok()?;
        return Some(Data::decimal(message.get_field_by_name("value")?.as_bytes()?, scale));
    }
    // A field that holds its default is not written, and the id 0 is such a one.
    let fields = kind.fields().filter(|field| message.has_field(field) || !field.supports_presence());
    let field =
        |field: FieldDescriptor| Some((field.name().to_owned(), value(&message.get_field(&field), &field)?));
    fields.map(field).collect::<Option<_>>().map(Data::Record)
}

fn value(of: &Value, field: &FieldDescriptor) -> Option<Data> {
    Some(match of {
        Value::Bool(value) => Data::Bool(*value),
        Value::I32(number) => Data::number(number),
        Value::I64(number) => Data::number(number),
        Value::U32(number) => Data::number(number),
        Value::U64(number) => Data::number(number),
        Value::F32(number) => Data::float(*number),
        Value::F64(number) => Data::float(*number),
        Value::String(text) => Data::Text(text.clone()),
        Value::Bytes(bytes) => Data::of_bytes(bytes),
        Value::EnumNumber(number) => match field.kind() {
            Kind::Enum(kind) if let Some(symbol) = kind.get_value(*number) => {
                Data::Text(symbol.name().to_owned())
            }
            _ => Data::number(number),
        },
        Value::Message(inner) => message(inner)?,
        Value::List(items) => Data::List(items.iter().map(|item| value(item, field)).collect::<Option<_>>()?),
        Value::Map(entries) => {
            let name = |key: &MapKey| match value(&key.clone().into(), field)? {
                Data::Text(text) => Some(text),
                other => Some(other.to_string()),
            };
            let entries = entries.iter().map(|(key, entry)| Some((name(key)?, value(entry, field)?)));
            let mut entries = entries.collect::<Option<Vec<_>>>()?;
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            Data::Record(entries)
        }
    })
}
