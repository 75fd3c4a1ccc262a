"""Writes customers with Confluent's serializers, and then saves what the registry holds.

Usage: produce.py BOOTSTRAP REGISTRY_URL FILE. It runs beside the modules that protoc makes of the .proto files.
"""

import json
import struct
import sys
import urllib.request
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from keys_pb2 import CustomerKey, Orders

bootstrap, url, saved = sys.argv[1:]
producer = Producer({"bootstrap.servers": bootstrap})
registry = SchemaRegistryClient({"url": url})
# Its answers have a GUID, which the header needs.
in_memory = SchemaRegistryClient.new_client({"url": "mock://estate"})
paths: dict[str, Any] = {}


def record(name: str, doc: str = "", /, **fields: Any) -> str:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "name": name, "namespace": "shop", "doc": doc, "fields": listed})


def write(topic: str, key_serializer: Any, key: Any, value: Any = b"paid", value_serializer: Any = None) -> None:
    headers: list[Any] = []
    if key_serializer:
        key = key_serializer(key, SerializationContext(topic, MessageField.KEY, headers))
    if value_serializer:
        value = value_serializer(value, SerializationContext(topic, MessageField.VALUE, headers))
    producer.produce(topic, key=key, value=value, headers=headers)


def fetch(path: str) -> Any:
    with urllib.request.urlopen(url + path) as answer:
        paths[path] = json.load(answer)
    return paths[path]


by_id = record("Key", id="long")
registry.register_schema("tenant", Schema(record("Tenant", name="string"), "AVRO"))
with_tenant = Schema(record("TenantKey", tenant="shop.Tenant", id="long"), "AVRO", [SchemaReference("shop.Tenant", "tenant", 1)])
in_header = AvroSerializer(in_memory, by_id, conf={"schema.id.serializer": header_schema_id_serializer})
json_schema = json.dumps({"title": "Key", "type": "object", "properties": {"id": {"type": "integer"}}})
order = AvroSerializer(registry, record("Order", customer_id="long", note=["null", "string"]))

for customer in (25, 42, 7001, 500_042):
    write("avro", AvroSerializer(registry, by_id), {"id": customer})
    write("avro-text", AvroSerializer(registry, record("Name", id=["null", "string"])), {"id": str(customer)})
    write("avro-tenant", AvroSerializer(registry, with_tenant), {"tenant": {"name": "acme"}, "id": customer})
    write("avro-header", in_header, {"id": customer})
    write("json-schema", JSONSerializer(json_schema, registry), {"id": customer})
    write("protobuf", ProtobufSerializer(CustomerKey, registry), CustomerKey(id=customer))
    write("protobuf-nested", ProtobufSerializer(Orders.Key, registry), Orders.Key(customer={"id": customer}, line="first"))
    write("longs", None, struct.pack(">q", customer))
    write("prefixed", None, f"customer:{customer}")
    write("avro-orders", None, f"order-{customer + 1000}", {"customer_id": customer, "note": None}, order)
    write("clicks", None, str(customer), b"home")
    write("orders", None, f"order-{customer + 1000}", str(customer))
write("views", None, "7001", b"home")
write("missed-delete", AvroSerializer(registry, by_id), {"id": 42})
write("missed-delete", AvroSerializer(registry, record("Key", "A customer", id="long")), {"id": 42}, None)
producer.flush()

for subject in fetch("/subjects"):
    quoted = subject.replace("/", "%2F")
    for version in fetch(f"/subjects/{quoted}/versions"):
        fetch(f"/schemas/ids/{fetch(f'/subjects/{quoted}/versions/{version}')['id']}")
paths[f"/schemas/guids/{in_memory.get_latest_version('avro-header-key').guid}"] = {"schema": by_id}
with open(saved, "w") as file:
    json.dump({path: answer for path, answer in paths.items() if isinstance(answer, dict)}, file, indent=1, sort_keys=True)
