//! Generates the JSON Schemas that `kernmark schema` prints. They are kept as files, so that the
//! product does not build the generator.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema, schema_for};

use super::schema::{Conditions, Manifest, NameOr, Number};
use super::spanned::Spanned;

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

inline_schema!(Spanned<T> where T, |generator| generator.subschema_for::<T>());
inline_schema!(NameOr<T> where T, |generator| json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<T>()] }));
inline_schema!(Number, |_| json_schema!({ "type": ["number", "boolean", "string"] }));
inline_schema!(
    Conditions,
    |_| json_schema!({ "type": ["string", "array"], "items": { "type": "string" } })
);

#[test]
fn the_kept_schemas_are_those_of_the_types() {
    for (name, schema) in
        [("manifest", schema_for!(Manifest)), ("results", schema_for!(crate::Results))]
    {
        let path = format!("{}/../kernmark/schemas/{name}.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, serde_json::to_string_pretty(&schema).unwrap() + "\n").unwrap();
        }
        let kept: serde_json::Value =
            serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert!(
            kept == schema.to_value(),
            "{path} is out of date; test again with UPDATE_SCHEMAS=1"
        );
    }
}
