//! The programs that the suite runs, and their right answers.

use kernmark_core::{
    Arg, Backend, Body, Buffer, Context, Device, ElementType, Error, Launch, Program, Result, Role,
    Runner, Scalar, Step,
};

/// Not a multiple of the group's size, so that the last group is partly idle.
const N: usize = 250;

/// The rounds of a program whose answer is checked.
pub const LIGHT: u32 = 3;

/// One language on one device.
pub struct Subject<'a> {
    pub backend: &'a dyn Backend,
    pub device: &'a Device,
    pub cx: &'a Context,
    pub language: &'a str,
    source: Vec<u8>,
}

impl<'a> Subject<'a> {
    pub fn all(
        backend: &'a dyn Backend,
        device: &'a Device,
        cx: &'a Context,
        kernel: Option<&str>,
    ) -> Result<Vec<Self>> {
        let subject = |(index, &language): (usize, &&'a str)| {
            let source = match (kernel.filter(|_| index == 0), language) {
                (Some(own), _) => own.into(),
                (_, "c") => include_str!("advance.c").into(),
                (_, "cuda" | "hip") => include_str!("advance.cu").into(),
                (_, "wgsl") => include_str!("advance.wgsl").into(),
                (_, "python") => include_str!("advance.py").into(),
                (_, "onnx") => doubling_model(),
                _ => return None,
            };
            Some(Self { backend, device, cx, language, source })
        };
        let all: Vec<_> = backend.languages().iter().enumerate().filter_map(subject).collect();
        let message = "the suite knows none of its languages; give it the kernel `advance`";
        if all.is_empty() { Err(Error::invalid(message)) } else { Ok(all) }
    }

    pub fn is_model(&self) -> bool {
        self.language == "onnx"
    }

    pub fn program(&self, rounds: u32) -> Result<Program> {
        self.program_of(&self.source, "advance", rounds)
    }

    /// Programs that no backend can run, each with what is wrong with it.
    pub fn broken(&self) -> Result<Vec<(&'static str, Program)>> {
        let mut all = vec![(
            "a source that is nonsense",
            self.program_of(b"} no ( such @ code", "advance", 1)?,
        )];
        if !self.is_model() {
            all.push((
                "an entry that the source lacks",
                self.program_of(&self.source, "absent", 1)?,
            ));
        }
        Ok(all)
    }

    fn program_of(&self, source: &[u8], entry: &str, rounds: u32) -> Result<Program> {
        let path = self.cx.scratch().join(format!("advance-{}.{}", source.len(), self.language));
        std::fs::write(&path, source)
            .map_err(|error| Error::invalid(format!("{}: {error}", path.display())))?;
        if self.is_model() {
            let x = Buffer::new("x", ElementType::F32, vec![N], Role::In)?;
            let y = Buffer::new("y", ElementType::F32, Vec::new(), Role::Out)?;
            return Ok(Program::new(vec![x, y], Body::Model(path)));
        }
        let number = |value: u32| Arg::Scalar(Scalar::new(ElementType::U32, value.into()));
        let (mut step, mut launch) = (Step::default(), Launch::default());
        (launch.groups, launch.size) = ([N.div_ceil(64) as u32, 1, 1], Some([64, 1, 1]));
        (step.entry, step.launch, step.folder) =
            (entry.into(), Some(launch), self.cx.scratch().into());
        step.args = vec![number(N as u32), number(rounds), Arg::Buffer(0), Arg::Buffer(1)];
        (step.source.language, step.source.path) = (self.language.into(), path);
        step.source.text = String::from_utf8_lossy(source).into();
        let buffer = |name, role| Buffer::new(name, ElementType::U32, vec![N], role);
        Ok(Program::new(
            vec![buffer("x", Role::In)?, buffer("y", Role::InOut)?],
            Body::Steps(vec![step]),
        ))
    }

    pub fn runner(&self, rounds: u32) -> Result<Box<dyn Runner>> {
        self.backend.runner(self.device, &self.program(rounds)?, self.cx)
    }

    /// Writes inputs that differ for each `salt`, and returns what `y` holds after so many
    /// iterations of the light program.
    pub fn fill(&self, runner: &mut dyn Runner, salt: u32, iterations: u64) -> Result<Vec<u8>> {
        let bytes = |of: &dyn Fn(u32) -> u32| -> Vec<u8> {
            (salt..).take(N).flat_map(|i| of(i).to_le_bytes()).collect()
        };
        if self.is_model() {
            runner.write(0, &bytes(&|i| (i as f32).to_bits()))?;
            return Ok(bytes(&|i| (2.0 * i as f32).to_bits()));
        }
        runner.write(0, &bytes(&|i| 2 * i + 1))?;
        runner.write(1, &bytes(&|i| i))?;
        let rounds = iterations * u64::from(LIGHT);
        Ok(bytes(&|i| {
            (0..rounds).fold(i, |y, _| y.wrapping_mul(1_664_525).wrapping_add(2 * i + 1))
        }))
    }
}

/// `y = x + x` as an ONNX file, by the field numbers of `onnx.proto`.
fn doubling_model() -> Vec<u8> {
    let field = |number: u8, parts: &[&[u8]]| {
        let body = parts.concat();
        [&[number << 3 | 2, body.len() as u8], &*body].concat()
    };
    let extent = field(1, &[&[8, N as u8 | 0x80, (N >> 7) as u8]]);
    let floats = field(2, &[&field(1, &[&[8, 1], &field(2, &[&extent])])]);
    let value = |number, name: &[u8]| field(number, &[&field(1, &[name]), &floats]);
    let (x, y) = (field(1, &[b"x"]), field(2, &[b"y"]));
    let node = field(1, &[&x, &x, &y, &field(3, &[b"double"]), &field(4, &[b"Add"])]);
    let graph = field(7, &[&node, &field(2, &[b"g"]), &value(11, b"x"), &value(12, b"y")]);
    [&[8, 8], &*graph, &field(8, &[&[16, 17]])].concat()
}
