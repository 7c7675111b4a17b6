//! The code that follows a user's file, and calls into it.
//!
//! Every name in it has a prefix, since the user's macros are in force. Arguments arrive in slots of
//! 8 bytes, in the order of [`slots`].

use kernmark_core::call::{Binding, Call};
use kernmark_core::{Arg, Buffer, BufferId, ElementType, Error, Result, Step};
use kernmark_host::tokens::{mentions, replace_words, takes_the_stream};

use crate::compiler::{Platform, Tool};
use crate::{hip_errors, types};

/// What the compiler's messages call each part, in place of a file. No line of the manifest is in the
/// code, so an edit elsewhere in it compiles nothing.
pub const CALL: &str = "<call>";
pub const SETUP: &str = "<setup>";
pub const PACK: &str = "<pack>";
pub const ENTRY: &str = "<the call that the manifest describes>";

/// In place of a batch's iterations, this asks for the step's `pack`.
pub const PACK_REQUEST: u64 = u64::MAX;

/// What the library tells of how it was compiled.
const FACTS: &str = r#"
#define KERNMARK_TEXT(kernmark_x) #kernmark_x
#define KERNMARK_VALUE(kernmark_x) KERNMARK_TEXT(kernmark_x)
#ifdef __cplusplus
#define KERNMARK_EXPORT extern "C" __attribute__((__visibility__("default")))
#else
#define KERNMARK_EXPORT __attribute__((__visibility__("default")))
#endif
#if defined(__CUDACC_VER_MAJOR__)
#define KERNMARK_COMPILER "nvcc " KERNMARK_VALUE(__CUDACC_VER_MAJOR__) "." KERNMARK_VALUE(__CUDACC_VER_MINOR__) "." KERNMARK_VALUE(__CUDACC_VER_BUILD__) ", " __VERSION__
#elif defined(__clang__)
#define KERNMARK_COMPILER __VERSION__
#else
#define KERNMARK_COMPILER "GCC " __VERSION__
#endif
KERNMARK_EXPORT const char *kernmark_compiler(void) { return KERNMARK_COMPILER; }
#ifdef __OPTIMIZE__
KERNMARK_EXPORT int kernmark_optimised(void) { return 1; }
#else
KERNMARK_EXPORT int kernmark_optimised(void) { return 0; }
#endif
"#;

const STRICT_ARGUMENTS: &str = "#pragma GCC diagnostic error \"-Wfloat-conversion\"\n";

/// The text of the exception that is being handled.
const THROWN: &str = r#"
#if defined(__cpp_exceptions) || defined(__EXCEPTIONS)
#include <exception>
#define KERNMARK_TRY try
#define KERNMARK_CATCH catch (...) { kernmark_fail(kernmark_self, "it threw: "); kernmark_fail(kernmark_self, kernmark_thrown()); }
static const char *kernmark_thrown() {
  try { throw; }
  catch (const std::exception &error) { return error.what(); }
  catch (const char *text) { return text; }
  catch (...) { return "something that is no std::exception"; }
}
#else
#define KERNMARK_TRY
#define KERNMARK_CATCH
#endif
"#;

/// Tells of an error that a launch has left. `VENDOR` stands for `cuda` or `hip`.
const LEFT_ERROR: &str = r#"
static void kernmark_check(void (*fail)(void *, const char *), void *self) {
  VENDORError_t status = VENDORGetLastError();
  if (!fail || status == VENDORSuccess || status == VENDORErrorNotReady) return;
  fail(self, "it left the error ");
  fail(self, VENDORGetErrorName(status));
  fail(self, ": ");
  fail(self, VENDORGetErrorString(status));
}
"#;

/// What a slot holds.
#[derive(Clone, Copy)]
pub enum Slot {
    Address(BufferId),
    Bits(u64),
    Stream,
}

pub fn slots(step: &Step) -> Vec<Slot> {
    let Some(call) = &step.call else {
        let slot = |arg: &Arg| match *arg {
            Arg::Buffer(id) => Slot::Address(id),
            Arg::Scalar(scalar) => Slot::Bits(scalar.bits),
        };
        return step.args.iter().map(slot).collect();
    };
    let slot = |(_, binding): &(String, Binding)| match *binding {
        Binding::Buffer(id) => Slot::Address(id),
        Binding::Variable(value) | Binding::Constant(value) => Slot::Bits(value as u64),
        Binding::Type(_) => Slot::Bits(0),
    };
    call.names.iter().map(slot).chain([Slot::Stream]).collect()
}

/// Whether the step is a C function with `args`, which needs no coroutine.
pub fn is_c_entry(step: &Step) -> bool {
    step.call.is_none() && step.source.language != "cpp"
}

fn read_slot(c_type: &str, index: usize) -> String {
    format!("*({c_type} const *)(kernmark_args + {})", 8 * index)
}

/// Code that the compiler blames on the first line of a part, whichever of its lines is at fault.
fn blamed_on(part: &str, code: &str) -> String {
    code.lines().map(|line| format!("#line 1 \"{part}\"\n{line}\n")).collect()
}

/// A step's own code, for one compiler.
pub struct Wrapper<'a> {
    pub step: &'a Step,
    pub buffers: &'a [Buffer],
    pub tool: Tool,
    pub platform: Platform<'a>,
}

/// The parts of the function that runs a statement.
#[derive(Default)]
struct Parts {
    /// What is declared once, in a scope of its own so that `setup` may hide it.
    outer: String,
    /// What is known at compile time.
    constants: String,
    /// What is read from the slots.
    variables: String,
    setup: String,
    pack: String,
    statement: String,
}

impl Wrapper<'_> {
    fn part(&self) -> &'static str {
        if self.step.call.is_some() { CALL } else { ENTRY }
    }

    fn vendor(&self) -> Option<&'static str> {
        match self.platform {
            Platform::Host => None,
            Platform::Cuda(_) => Some("cuda"),
            Platform::Hip(_) => Some("hip"),
        }
    }

    fn element_of(&self, id: BufferId) -> Result<ElementType> {
        let buffer =
            self.buffers.get(id).ok_or_else(|| Error::invalid(format!("no buffer {id}")))?;
        Ok(buffer.element)
    }

    fn pointer_to(&self, id: BufferId) -> Result<String> {
        Ok(format!("{} *", types::pointee(self.element_of(id)?, self.tool)))
    }

    /// The element types that it names.
    pub fn elements(&self) -> Result<Vec<ElementType>> {
        let mut all = Vec::new();
        for arg in &self.step.args {
            all.push(match arg {
                Arg::Buffer(id) => self.element_of(*id)?,
                Arg::Scalar(scalar) => scalar.element,
            });
        }
        for (_, binding) in self.step.call.iter().flat_map(|call| &call.names) {
            match *binding {
                Binding::Buffer(id) => all.push(self.element_of(id)?),
                Binding::Type(element) => all.push(element),
                Binding::Variable(_) | Binding::Constant(_) => {}
            }
        }
        Ok(all)
    }

    /// What must come before the user's file, out of reach of its macros.
    pub fn before(&self) -> String {
        let mut code = String::from(FACTS);
        code += if self.tool == Tool::C {
            "#define KERNMARK_TRY\n#define KERNMARK_CATCH\n"
        } else {
            THROWN
        };
        code += &match self.vendor() {
            Some(vendor) => LEFT_ERROR.replace("VENDOR", vendor),
            None => "#define kernmark_check(kernmark_x, kernmark_y) (void)0\n".into(),
        };
        if let Platform::Hip(_) = self.platform {
            code += &hip_errors::code();
        }
        code
    }

    /// What follows the user's file. The axes in `constants` are needed at compile time after all.
    pub fn after(&self, constants: &[String]) -> Result<String> {
        let parts = match &self.step.call {
            Some(call) => self.call_parts(call, constants)?,
            None if is_c_entry(self.step) => return self.c_entry(),
            None => self.cpp_entry_parts()?,
        };
        Ok(self.conversation(&parts))
    }

    /// The compiler checks the call against the kernel's prototype. It goes through a volatile
    /// pointer, so the kernel is not inlined and no work moves out of the loop.
    fn c_entry(&self) -> Result<String> {
        let (entry, args) = (&self.step.entry, self.arguments(|_| Ok("void *".into()))?);
        Ok(format!(
            r#"#line 1 "{ENTRY}"
{STRICT_ARGUMENTS}#pragma GCC diagnostic error "-Wint-conversion"
KERNMARK_EXPORT void kernmark_run(const char *kernmark_args, __UINT64_TYPE__ kernmark_left) {{
  __typeof__({entry}) *volatile kernmark_entry = {entry};
  (void)kernmark_args;
  while (kernmark_left--) kernmark_entry({args});
}}
"#
        ))
    }

    /// A step's `args`, with the type that each buffer's pointer is to have.
    pub fn arguments(&self, pointer_to: impl Fn(usize) -> Result<String>) -> Result<String> {
        let mut all = Vec::new();
        for (index, arg) in self.step.args.iter().enumerate() {
            let c_type = match arg {
                Arg::Buffer(_) => pointer_to(index)?,
                Arg::Scalar(scalar) => types::require(scalar.element, self.tool)?.into(),
            };
            all.push(read_slot(&c_type, index));
        }
        Ok(all.join(", "))
    }

    fn cpp_entry_parts(&self) -> Result<Parts> {
        let mut parts = Parts::default();
        for (name, element) in &self.step.types {
            let c_type = types::require(*element, self.tool)?;
            parts.constants += &format!("#undef {name}\ntypedef {c_type} {name};\n");
        }
        let args = self.arguments(|index| match self.step.args[index] {
            Arg::Buffer(id) => self.pointer_to(id),
            Arg::Scalar(_) => Ok(String::new()),
        })?;
        parts.outer = if self.tool == Tool::Cpp { STRICT_ARGUMENTS.into() } else { String::new() };
        parts.statement = blamed_on(ENTRY, &format!("{}({args})", self.step.entry));
        Ok(parts)
    }

    fn call_parts(&self, call: &Call, constants: &[String]) -> Result<Parts> {
        let all_mentions: Vec<_> = call.snippets().flat_map(|code| mentions(&code.text)).collect();
        // A variable would hide a function of its name, so then it goes by another.
        let name_in_code = |name: &str, binding: Binding| {
            let mut own = all_mentions.iter().filter(|own| own.word.text == name && own.is_alone());
            let is_shared = own.any(|mention| !mention.means(binding));
            if is_shared { format!("the_{name}") } else { name.into() }
        };
        let renamed = |code: &str| {
            replace_words(code, |mention| {
                let (name, binding) =
                    call.names.iter().find(|(name, _)| name == mention.word.text)?;
                mention.means(*binding).then(|| name_in_code(name, *binding))
            })
        };

        let mut parts = Parts::default();
        for (index, (written, binding)) in call.names.iter().enumerate() {
            let name = name_in_code(written, *binding);
            let binding = match *binding {
                Binding::Variable(value) if constants.contains(written) => Binding::Constant(value),
                other => other,
            };
            parts.outer += &format!("#undef {name}\n");
            self.declare(&mut parts, &name, binding, index)?;
        }
        if let Some(vendor) = self.vendor().filter(|_| takes_the_stream(call)) {
            let c_type = format!("{vendor}Stream_t");
            parts.outer +=
                &format!("#undef stream\n{}", variable(&c_type, "stream", call.names.len()));
        }
        if let Some(setup) = &call.setup {
            parts.setup = format!("#line 1 \"{SETUP}\"\n{}\n", renamed(&setup.text));
        }
        if let Some(pack) = &call.pack {
            parts.pack = format!("#line 1 \"{PACK}\"\n{}\n", renamed(&pack.statement.text));
        }
        parts.statement = format!("#line 1 \"{CALL}\"\n{}\n", renamed(&call.statement.text));
        Ok(parts)
    }

    fn declare(&self, parts: &mut Parts, name: &str, binding: Binding, index: usize) -> Result<()> {
        // As for a literal.
        let integer = |value: i64| if i32::try_from(value).is_ok() { "int" } else { "long" };
        match binding {
            Binding::Buffer(id) => parts.variables += &variable(&self.pointer_to(id)?, name, index),
            Binding::Variable(value) => parts.variables += &variable(integer(value), name, index),
            Binding::Constant(value) if self.tool == Tool::C => {
                parts.constants += &format!("enum {{ {name} = {value} }};\n");
            }
            Binding::Constant(value) => {
                parts.constants += &format!("constexpr {} {name} = {value};\n", integer(value));
            }
            Binding::Type(element) => {
                parts.constants +=
                    &format!("typedef {} {name};\n", types::require(element, self.tool)?);
            }
        }
        Ok(())
    }

    /// Runs the setup, and then each batch that `kernmark_next` asks for.
    ///
    /// After each iteration the compiler must take all memory for read and changed, and so it reads
    /// the slots again. No work can then move out of the loop, although the call may be inlined.
    fn conversation(&self, parts: &Parts) -> String {
        let Parts { outer, constants, variables, setup, pack, statement } = parts;
        let opening = format!(
            "#pragma GCC diagnostic ignored \"-Wshadow\"
KERNMARK_EXPORT void kernmark_main(const char *kernmark_args, __UINT64_TYPE__ (*kernmark_next)(void *), void (*kernmark_fail)(void *, const char *), void *kernmark_self) {{
(void)kernmark_args, (void)kernmark_fail;
{outer}KERNMARK_TRY {{
kernmark_check(0, 0);
{constants}{variables}"
        );
        let before_pack = format!(
            ";
for (__UINT64_TYPE__ kernmark_left; kernmark_check(kernmark_fail, kernmark_self), (kernmark_left = kernmark_next(kernmark_self));)
if (kernmark_left == {PACK_REQUEST}ULL) {{ kernmark_check(0, 0); do {{"
        );
        let before_statement = format!(
            "; }} while (0); }} else
for (kernmark_check(0, 0); kernmark_left; kernmark_left--) {{
{variables}do {{"
        );
        let closing =
            "; } while (0);\n__asm__ __volatile__(\"\" : : : \"memory\");\n} } KERNMARK_CATCH }";
        let own = |code: &str| blamed_on(self.part(), code);
        [
            &own(&opening),
            setup,
            &own(&before_pack),
            pack,
            &own(&before_statement),
            statement,
            &own(closing),
        ]
        .map(String::as_str)
        .concat()
    }
}

fn variable(c_type: &str, name: &str, slot: usize) -> String {
    format!("{c_type} const {name} __attribute__((__unused__)) = {};\n", read_slot(c_type, slot))
}
