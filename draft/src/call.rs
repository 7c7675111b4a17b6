//! The buffers and axes that one function asks for, and the code that calls a function with them.

use std::mem::discriminant;

use indexmap::IndexMap;
use kernmark_host::tokens::tokens;

use crate::extents::Product;
use crate::functions::{Function, Kind};
use crate::language::Language;
use crate::parameters::{Buffer, Parameter, Passing, Takes};

/// The buffer that holds what a function returns. A compiler removes a call whose result is not used.
pub const RETURNED: &str = "returned";

/// The axis of a function that takes no size of its own.
const LENGTH: &str = "n";

/// A buffer of unknown extent is as large as the product of at most so many sizes.
const MOST_SIZES: usize = 6;

/// One step's code.
#[derive(Default)]
pub struct Code {
    pub setup: Vec<String>,
    pub pack: Vec<String>,
    pub pack_reads: Vec<String>,
    pub call: String,
    /// What only the user can know.
    pub doubts: Vec<String>,
    /// The statements around the call, within each iteration.
    before: String,
    after: String,
}

/// What the leader's parameters make of a manifest.
pub struct Layout<'a> {
    leader: &'a Function,
    language: Language,
    /// Each with its values and its comment.
    pub axes: IndexMap<String, String>,
    /// Each buffer's extents, without the lanes of an element.
    pub shapes: IndexMap<String, Vec<String>>,
    /// The value of each size.
    pub size: u32,
}

impl<'a> Layout<'a> {
    pub fn new(leader: &'a Function, language: Language) -> Self {
        let mut layout =
            Self { leader, language, axes: IndexMap::new(), shapes: IndexMap::new(), size: 0 };
        for (name, buffer) in leader.buffers() {
            layout.shapes.insert(name.clone(), layout.shape_of(name, buffer));
        }
        if let Some(result) = &leader.result {
            let like_the_first =
                layout.shapes.values().next().filter(|_| result.passing == Passing::Vector);
            let shape = like_the_first.cloned().unwrap_or_else(|| {
                if result.passing == Passing::Vector { layout.sizes() } else { vec!["1".into()] }
            });
            layout.shapes.insert(RETURNED.into(), shape);
        }
        let variable = |shape: &Vec<String>| {
            shape.iter().filter(|extent| extent.parse::<u64>().is_err()).count()
        };
        let of_shapes = layout.shapes.values().map(variable).max().unwrap_or(1);
        // The work may grow with all sizes, although no buffer does.
        let degree = of_shapes.max(layout.sizes().len());
        layout.size = match degree {
            0 | 1 => 1024,
            2 | 3 => 128,
            4 => 32,
            5 => 16,
            _ => 8,
        };
        if layout.shapes.values().flatten().any(|extent| extent == LENGTH) {
            layout.add_axis(LENGTH, layout.size);
        }
        layout
    }

    fn add_axis(&mut self, name: &str, value: u32) {
        self.axes.entry(name.into()).or_insert(format!("[{value}] # TODO: its values"));
    }

    fn sizes(&self) -> Vec<String> {
        let own =
            self.leader.parameters.iter().filter(|own| own.is_a_size()).map(|own| own.name.clone());
        let own: Vec<_> = own.take(MOST_SIZES).collect();
        let is_free = self.leader.parameters.iter().all(|own| own.name != LENGTH);
        if own.is_empty() { vec![if is_free { LENGTH } else { "1024" }.into()] } else { own }
    }

    fn shape_of(&self, name: &str, buffer: &Buffer) -> Vec<String> {
        let first_size = || self.sizes().swap_remove(0);
        let declared =
            |extent: &Option<String>| extent.as_deref().and_then(|text| self.expression(text));
        match &buffer.passing {
            Passing::Single => vec!["1".into()],
            Passing::Rows => vec![first_size(), first_size()],
            Passing::Vector | Passing::Span => {
                self.reached(name).unwrap_or_else(|| vec![first_size()])
            }
            Passing::Pointer(extents)
                if extents.len() > 1 || extents.iter().any(|own| declared(own).is_some()) =>
            {
                extents.iter().map(|own| declared(own).unwrap_or_else(first_size)).collect()
            }
            Passing::Pointer(_) => self.reached(name).unwrap_or_else(|| self.sizes()),
        }
    }

    /// What the body reaches of a buffer, where that is known or is more than all sizes together.
    fn reached(&self, name: &str) -> Option<Vec<String>> {
        let extent = self.leader.extents.get(name)?;
        let product @ Product { factor, names } = extent.greatest.as_ref()?;
        let is_a_pointer = self
            .leader
            .buffers()
            .any(|(own, buffer)| own == name && matches!(buffer.passing, Passing::Pointer(_)));
        let has_sizes = self.leader.parameters.iter().any(Parameter::is_a_size);
        let unknown = if has_sizes { (self.sizes().len(), 1) } else { (0, 1024) };
        let is_enough = product.size() >= unknown || !extent.is_partly_unknown && is_a_pointer;
        let number = (*factor > 1 || names.is_empty()).then(|| factor.max(&1).to_string());
        is_enough.then(|| names.iter().cloned().chain(number).collect())
    }

    /// An array's extent, if a manifest can work it out too.
    fn expression(&self, text: &str) -> Option<String> {
        let is_known = |word: &str| {
            let is_an_integer = self
                .leader
                .parameters
                .iter()
                .any(|own| own.name == word && own.takes == Takes::Integer);
            is_an_integer
                || word.parse::<u64>().is_ok()
                || ["+", "-", "*", "/", "(", ")"].contains(&word)
        };
        tokens(text)
            .iter()
            .all(|token| is_known(token.text))
            .then(|| text.trim_end_matches(" + 0").into())
    }

    /// The number of a buffer's elements, as code.
    fn length(&self, name: &str) -> String {
        let bracketed = |extent: &String| {
            if extent.contains(|c| "+-/".contains(c)) {
                format!("({extent})")
            } else {
                extent.clone()
            }
        };
        self.shapes.get(name).into_iter().flatten().map(bracketed).collect::<Vec<_>>().join(" * ")
    }

    pub fn code(&mut self, function: &Function) -> Code {
        let (mut code, mut callee) = (Code::default(), function.name.clone());
        let is_needed = |own: &&Parameter| !own.has_default;
        let template: Vec<_> = function
            .template
            .iter()
            .take_while(is_needed)
            .map(|own| self.template_argument(own))
            .collect();
        if !template.is_empty() {
            callee += &format!("<{}>", template.join(", "));
        }
        if function.kind == Kind::Kernel {
            let [size, second] = [0, 1].map(|place| self.size_at(place));
            callee += &match function.has_2d_grid {
                true => {
                    format!("<<<dim3(({size} + 15) / 16, ({second} + 15) / 16), dim3(16, 16)>>>")
                }
                false => format!("<<<({size} + 255) / 256, 256>>>"),
            };
            code.doubts.push("its grid".into());
        }
        let given = function.parameters.iter().take_while(|own| {
            !own.has_default || own.takes == Takes::Stream || own.buffer().is_some()
        });
        let arguments: Vec<_> = given.map(|own| self.argument(function, own, &mut code)).collect();
        let call = format!("{callee}({})", arguments.join(", "));
        let call = match &function.result {
            None => call,
            Some(own) if own.passing == Passing::Vector => {
                format!("auto result_ = {call}{}", self.copy_out("result_", RETURNED, own))
            }
            Some(own) => format!("*{} = {call}", self.pointer(RETURNED, own, "*")),
        };
        code.call = format!("{}{call}{}", code.before, code.after);
        code
    }

    fn template_argument(&mut self, parameter: &Parameter) -> String {
        let leaders_type = self.leader.template.iter().find(|own| own.takes == Takes::Type);
        let (name, values) = match &parameter.takes {
            Takes::Type => (&leaders_type.unwrap_or(parameter).name, "[\"f32\"] # TODO: its types"),
            Takes::Value(guess) if guess == "false" => {
                (&parameter.name, "[0] # TODO: 0, 1 or both")
            }
            Takes::Value(guess) => return guess.clone(),
            _ => (&parameter.name, "[32] # TODO: its values"),
        };
        self.axes.entry(name.clone()).or_insert(values.into());
        name.clone()
    }

    fn argument(&mut self, function: &Function, parameter: &Parameter, code: &mut Code) -> String {
        let name = self.leaders_name(function, parameter);
        match &parameter.takes {
            Takes::Buffer(buffer) => return self.buffer_argument(&name, buffer, code),
            Takes::Stream => return "stream".into(),
            Takes::Integer => self.add_axis(&name, parameter.setting().unwrap_or(self.size)),
            Takes::Handle(library) => {
                code.setup.push(format!("{library}Handle_t {name}; {library}Create(&{name});"))
            }
            Takes::Object { name: Some(own_type), is_pointer } => {
                code.doubts.push(format!("what `setup` gives `{name}`"));
                if let Some((maker, takes)) = &parameter.maker {
                    code.setup
                        .push(format!("{own_type} *{name} = {maker}({});", self.sized(takes)));
                    return name;
                }
                let zeros = if self.language == Language::C { " = {0}" } else { "{}" };
                code.setup.push(format!("{own_type} {name}{zeros};"));
                return if *is_pointer { format!("&{name}") } else { name };
            }
            other => {
                code.doubts.push(format!("the value of `{}`", parameter.name));
                return if let Takes::Value(guess) = other { guess.clone() } else { "0".into() };
            }
        }
        name
    }

    /// The arguments of a function that makes an object. Its first integer is taken for the size.
    fn sized(&mut self, takes: &[Takes]) -> String {
        let first = takes.iter().position(|own| *own == Takes::Integer);
        let argument = |(index, own): (usize, &Takes)| match own {
            _ if Some(index) == first => self.size_at(0),
            Takes::Value(guess) => guess.clone(),
            _ => "0".into(),
        };
        takes.iter().enumerate().map(argument).collect::<Vec<_>>().join(", ")
    }

    /// One of the sizes, or the last, for code that is to name it.
    fn size_at(&mut self, place: usize) -> String {
        let size = self.sizes().into_iter().take(place + 1).next_back().unwrap_or_default();
        if size == LENGTH {
            self.add_axis(LENGTH, self.size);
        }
        size
    }

    /// A buffer as a pointer to a parameter's type. `declarator` is what follows that type in a cast.
    fn pointer(&self, name: &str, buffer: &Buffer, declarator: &str) -> String {
        match buffer.numbers.is_plain && declarator == "*" {
            true => name.into(),
            false => format!("({} {declarator}){name}", buffer.numbers.spelling),
        }
    }

    fn buffer_argument(&self, name: &str, buffer: &Buffer, code: &mut Code) -> String {
        let (pointer, length) = (self.pointer(name, buffer, "*"), self.length(name));
        let (spelling, constant) =
            (&buffer.numbers.spelling, if buffer.is_const { "const " } else { "" });
        match &buffer.passing {
            Passing::Pointer(extents) if extents.len() == 1 => pointer,
            Passing::Pointer(_) if self.language == Language::C => format!("(void *){name}"),
            Passing::Pointer(extents) => {
                let rows: String =
                    extents[1..].iter().flatten().map(|extent| format!("[{extent}]")).collect();
                self.pointer(name, buffer, &format!("(*){rows}"))
            }
            Passing::Single => format!("*{pointer}"),
            Passing::Span => format!("std::span<{constant}{spelling}>({pointer}, {length})"),
            Passing::Rows => {
                let side = self.sizes().swap_remove(0);
                code.setup.push(format!(
                    "{constant}{spelling} *{name}_rows[{side}]; for (int at_ = 0; at_ != {side}; at_++) {name}_rows[at_] = {pointer} + at_ * {side};"
                ));
                format!("{name}_rows")
            }
            Passing::Vector => {
                let vector = format!("{name}_vector");
                let copy_in = format!("{vector}.assign({pointer}, {pointer} + {length});");
                code.setup.push(format!("std::vector<{spelling}> {vector};"));
                if buffer.is_const
                    && self.leader.buffers().any(|(own, buffer)| own == name && buffer.is_const)
                {
                    code.pack.push(copy_in);
                    code.pack_reads.push(name.into());
                } else {
                    code.before += &format!("{copy_in} ");
                    code.after += &if buffer.is_const {
                        String::new()
                    } else {
                        self.copy_out(&vector, name, buffer)
                    };
                    code.doubts.push(format!("the copies of `{name}`, which are timed too"));
                }
                vector
            }
        }
    }

    /// A statement that follows another.
    fn copy_out(&self, vector: &str, name: &str, buffer: &Buffer) -> String {
        let (pointer, length) = (self.pointer(name, buffer, "*"), self.length(name));
        format!(
            "; for (long at_ = 0; at_ != {length} && at_ != (long){vector}.size(); at_++) ({pointer})[at_] = {vector}[at_]"
        )
    }

    /// What the leader calls a buffer or an integer: the same but for case and a prefix such as `d_`,
    /// or else what it has at that position.
    fn leaders_name(&self, function: &Function, parameter: &Parameter) -> String {
        let of_its_kind = |function: &Function| -> Vec<String> {
            let is_alike =
                |own: &&Parameter| discriminant(&own.takes) == discriminant(&parameter.takes);
            function.parameters.iter().filter(is_alike).map(|own| own.name.clone()).collect()
        };
        let stem =
            |name: &str| name.trim_start_matches("d_").trim_start_matches("h_").to_lowercase();
        let (own, leaders) = (of_its_kind(function), of_its_kind(self.leader));
        let namesake = |name: &String| {
            leaders
                .iter()
                .find(|other| *other == name)
                .or_else(|| leaders.iter().find(|other| stem(other) == stem(name)))
        };
        let by_position = own
            .iter()
            .zip(&leaders)
            .find(|(name, _)| **name == parameter.name)
            .map(|(_, name)| name);
        let goes_by_position =
            own.len() == leaders.len() && own.iter().any(|name| namesake(name).is_none());
        let found = if goes_by_position { by_position } else { namesake(&parameter.name) };
        found.unwrap_or(&parameter.name).clone()
    }
}
