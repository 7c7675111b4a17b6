//! The manifest's `where`, which drops combinations of the axes.

use std::collections::BTreeSet;
use std::fmt::Display;

use kernmark_core::{Error, Result};

use super::Location;
use super::document::Document;
use super::schema::Manifest;
use crate::expr::{Expr, Operator};
use crate::{Point, suggestion};

pub struct Filter<'a> {
    document: &'a Document,
    location: Location,
    /// Each part between `&&`, with the axes that it names.
    conditions: Vec<(&'a Expr, BTreeSet<&'a str>)>,
}

impl<'a> Filter<'a> {
    /// `scopes` holds the axes that each variant has. Every condition must be within one.
    pub fn new(
        document: &'a Document,
        manifest: &'a Manifest,
        scopes: &[BTreeSet<&str>],
    ) -> Result<Self> {
        let written = manifest.conditions.as_ref();
        let location = written.map_or(Location::Text(0..0), |written| written.location.clone());
        let mut filter = Self { document, location, conditions: Vec::new() };
        written.iter().flat_map(|all| &all.value.0).for_each(|expr| filter.add(expr));
        let known = || scopes.iter().flatten().copied();
        for (_, names) in &filter.conditions {
            if let Some(name) = names.iter().find(|name| known().all(|axis| axis != **name)) {
                return Err(
                    filter.error(format!("no axis `{name}`; {}", suggestion(name, known())))
                );
            }
            if !scopes.iter().any(|scope| names.iter().all(|name| scope.contains(name))) {
                let names = Vec::from_iter(names.iter().copied()).join("`, `");
                return Err(filter.error(format!("no one variant has all of `{names}`")));
            }
        }
        Ok(filter)
    }

    /// Apart, each part also holds for a variant that lacks the axes of the others.
    fn add(&mut self, expr: &'a Expr) {
        if let Expr::Apply(Operator::And, sides) = expr {
            return sides.iter().for_each(|side| self.add(side));
        }
        let mut names = BTreeSet::new();
        expr.add_axes_to(&mut names);
        self.conditions.push((expr, names));
    }

    /// Whether a point meets every condition that it has all the axes of.
    pub fn keeps(&self, point: &Point) -> Result<bool> {
        for (expr, names) in &self.conditions {
            if names.iter().all(|name| point.contains_key(*name)) {
                let fault = |why| self.document.error_at(self.location.clone(), point, why);
                if expr.integer(point).map_err(fault)? == 0 {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    pub fn error(&self, message: impl Display) -> Error {
        self.document.error(self.location.clone(), message)
    }
}
