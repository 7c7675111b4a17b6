//! Finds the axes that a call needs at compile time, by trying.

use kernmark_core::call::Binding;
use kernmark_core::{Error, Result};

use crate::builder::Builder;
use crate::cache::{Job, Outcome, Report, no_room};
use crate::messages;
use crate::unit::Unit;

impl<'a> Builder<'a> {
    fn first_unit(&self, constants: &[String]) -> Result<Unit<'a>> {
        Unit::first(&self.wrapper, &self.wrapper.before(), &self.wrapper.after(constants)?)
    }

    /// The first source with the wrapper. Axes are variables, but for those that it cannot do without.
    pub fn first_object(&self) -> Result<Outcome> {
        let names = self.step.call.iter().flat_map(|call| &call.names);
        let variables = names.filter(|(_, binding)| matches!(binding, Binding::Variable(_)));
        let variables: Vec<_> = variables.map(|(name, _)| name.clone()).collect();
        let as_written = self.first_unit(&[])?;
        if variables.is_empty() {
            return self.object(&as_written);
        }
        // The answer is kept too, so that a later run does not repeat the attempts that fail.
        let searched = self.include_folders(as_written.source);
        let flags = (&self.flags, &as_written.source.flags);
        let description = format!("constants {:?}", (&as_written.text, flags));
        let job = Job { description, extension: "txt", searched: &searched, is_keepable: true };
        let found = self.once(job, |_, file| {
            let (constants, report) = self.needed_constants(&variables)?;
            std::fs::write(file, constants.join("\n")).map_err(|error| no_room(self.cx, &error))?;
            Ok(report)
        })?;
        let constants =
            std::fs::read_to_string(found.file).map_err(|error| no_room(self.cx, &error))?;
        self.object(&self.first_unit(&constants.lines().map(String::from).collect::<Vec<_>>())?)
    }

    /// The fewest of the variables that must be constants, and the report of compiling with them.
    fn needed_constants(&self, variables: &[String]) -> Result<(Vec<String>, Report)> {
        let attempt = |constants: &[String]| {
            Ok::<_, Error>(self.object(&self.first_unit(constants)?)?.report)
        };
        let with_none = attempt(&[])?;
        if with_none.has_succeeded || !messages::wants_a_constant(&with_none.log) {
            return Ok((Vec::new(), with_none));
        }
        let mut report = attempt(variables)?;
        let mut constants = variables.to_vec();
        if !report.has_succeeded {
            return Ok((constants, report));
        }
        for name in variables {
            let fewer: Vec<_> = constants.iter().filter(|own| *own != name).cloned().collect();
            let with_fewer = attempt(&fewer)?;
            if with_fewer.has_succeeded {
                (constants, report) = (fewer, with_fewer);
            }
        }
        Ok((constants, report))
    }
}
