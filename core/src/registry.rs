//! The backends that a program has.

use std::sync::Arc;

pub use inventory;

use crate::{Backend, Error, Result};

/// What [`register_backend!`](crate::register_backend) leaves for the registry to find.
pub struct Plugin(pub fn() -> Arc<dyn Backend>);

inventory::collect!(Plugin);

/// Adds a backend to every [`Registry`] of the program that this crate is linked into.
///
/// The linker drops a crate that nothing names, so that program needs `use the_plugin as _;`.
#[macro_export]
macro_rules! register_backend {
    ($backend:expr) => {
        $crate::inventory::submit! { $crate::Plugin(|| ::std::sync::Arc::new($backend)) }
    };
}

/// Backends, sorted by name.
#[derive(Clone)]
pub struct Registry {
    backends: Vec<Arc<dyn Backend>>,
}

impl Registry {
    /// These backends and all registered plugins. Two of one name are an error.
    pub fn new(mut backends: Vec<Arc<dyn Backend>>) -> Result<Self> {
        backends.extend(inventory::iter::<Plugin>.into_iter().map(|plugin| plugin.0()));
        backends.sort_by(|a, b| a.name().cmp(b.name()));
        if let Some(pair) = backends.windows(2).find(|pair| pair[0].name() == pair[1].name()) {
            return Err(Error::invalid(format!(
                "two backends are named `{}`; rename one or leave it out of the build",
                pair[0].name()
            )));
        }
        Ok(Self { backends })
    }

    /// Each backend, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = &dyn Backend> {
        self.backends.iter().map(|backend| &**backend)
    }

    /// The backend of this name.
    pub fn get(&self, name: &str) -> Option<&dyn Backend> {
        self.iter().find(|backend| backend.name() == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Context, Device, Program, Runner};

    struct Named(&'static str);

    impl Backend for Named {
        fn name(&self) -> &str {
            self.0
        }
        fn languages(&self) -> &[&str] {
            &[]
        }
        fn devices(&self, _: &Context) -> Result<Vec<Device>> {
            Ok(Vec::new())
        }
        fn runner(&self, _: &Device, _: &Program, _: &Context) -> Result<Box<dyn Runner>> {
            Err(Error::invalid("no runner"))
        }
    }

    register_backend!(Named("plugin"));

    #[test]
    fn plugins_join_the_built_in_backends_in_order_of_name() {
        let registry = Registry::new(vec![Arc::new(Named("z")), Arc::new(Named("a"))]).unwrap();
        assert_eq!(registry.iter().map(Backend::name).collect::<Vec<_>>(), ["a", "plugin", "z"]);
    }

    #[test]
    fn a_duplicate_name_is_refused() {
        let error = Registry::new(vec![Arc::new(Named("plugin"))]).err().unwrap();
        assert!(error.to_string().contains("two backends are named `plugin`"));
    }
}
