//! Generates the JSON Schema that `kernmark schema` prints. It is kept as a file, so that the
//! product does not build the generator.

use std::borrow::Cow;

use kernmark_core::ElementType;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema, schema_for};

use super::Located;
use super::schema::{Conditions, Files, Manifest, NameOr, Number, TypeName};
use super::written_axis::{Entry, Range, WrittenAxis};

macro_rules! inline_schema {
    ($type:ty $(where $inner:ident)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$inner: JsonSchema>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

inline_schema!(Located<T> where T, |generator| generator.subschema_for::<T>());
inline_schema!(NameOr<T> where T, |generator| json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<T>()] }));
inline_schema!(Number, |_| json_schema!({ "type": ["number", "boolean", "string"] }));
inline_schema!(
    Conditions,
    |_| json_schema!({ "type": ["string", "array"], "items": { "type": "string" } })
);

inline_schema!(
    Files,
    |_| json_schema!({ "type": ["string", "array"], "items": { "type": "string" } })
);
inline_schema!(
    TypeName,
    |generator| json_schema!({ "anyOf": [generator.subschema_for::<ElementType>(), { "type": "string" }] })
);
inline_schema!(
    WrittenAxis,
    |generator| json_schema!({ "anyOf": [generator.subschema_for::<Vec<Entry>>(), generator.subschema_for::<Range>()] })
);

#[test]
fn the_kept_schema_is_that_of_the_types() {
    let schema = schema_for!(Manifest);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../kernmark/schemas/manifest.json");
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(path, serde_json::to_string_pretty(&schema).unwrap() + "\n").unwrap();
    }
    let kept: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(kept == schema.to_value(), "{path} is out of date; test again with UPDATE_SCHEMAS=1");
}
