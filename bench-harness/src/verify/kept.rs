//! Keeps a model's right answers between runs, where they were slow to get.

use kernmark_core::{BufferId, Result, Tensor};
use kernmark_host::{Entry, Store};
use kernmark_workload::Fill;
use xxhash_rust::xxh3::Xxh3;

use super::Verifier;
use super::inputs::Set;
use crate::shared::{SharedMemory, Stored};
use crate::targets::Target;

/// Beyond this, what was used longest ago is removed. One model's answers may take a quarter of it.
const MOST_KEPT_BYTES: u64 = 1 << 30;

type Answers = Vec<(BufferId, [Tensor; 2])>;

/// The file that holds, or would hold, one reference's answers.
pub struct Kept(Entry);

impl Kept {
    /// It is named after all that decides the answers: the files' contents, the inputs and the engine.
    pub fn of(reference: &Target, seed: u64) -> Option<Self> {
        let (device, program) = reference.program().ok()?;
        let (case, model) = (&reference.case, reference.configuration().graph.as_ref()?);
        let mut digest = Xxh3::new();
        for path in [program.body.model().ok()?]
            .into_iter()
            .chain(model.weight_files.iter().map(|own| &**own))
        {
            std::io::copy(&mut std::fs::File::open(path).ok()?, &mut digest).ok()?;
        }
        for fill in &case.fills {
            if let Fill::File(tensor) = fill {
                digest.update(tensor.bytes());
            }
        }
        // Another build of kernmark may have another engine, or another generator of inputs.
        let build = std::env::current_exe().and_then(|path| path.metadata()).ok()?;
        let engine =
            (build.len(), build.modified().ok(), &reference.backend, device, &program.settings);
        let expected = Vec::from_iter(case.expected.iter().map(|(id, _)| id));
        digest
            .update(format!("{:?}", (engine, case.described_inputs(), seed, expected)).as_bytes());
        let store = Store::in_cache("answers", MOST_KEPT_BYTES).ok()?;
        Some(Self(store.entry(digest.digest128(), "answers")))
    }

    /// Gives the verifier the answers, if they are kept and whole.
    pub fn recall(&self, verifier: &mut Verifier, shared: &SharedMemory) -> Result<bool> {
        let Some(answers) = self.0.load::<Answers>() else { return Ok(false) };
        for (id, [first, second]) in answers {
            verifier.expect(
                id,
                [shared.store((&first).into())?, shared.store((&second).into())?],
                shared,
            )?;
        }
        Ok(true)
    }

    /// `None` where they could not be kept. Later runs then only work them out again.
    pub fn keep(&self, verifier: &Verifier, shared: &SharedMemory) -> Option<()> {
        let is_own = |id: &BufferId| verifier.case.expected.iter().all(|(given, _)| given != id);
        let own = || verifier.first().answers.iter().filter(|(id, _)| is_own(id));
        let bytes: usize = own().map(|(_, answer)| 2 * answer.stored.byte_len()).sum();
        if bytes as u64 > MOST_KEPT_BYTES / 4 {
            return None;
        }
        let tensor = |stored: &Stored| {
            let bytes = shared.map(stored).ok()?.elements().bytes.to_vec();
            Tensor::new(stored.element, stored.shape.clone(), bytes).ok()
        };
        let mut answers = Answers::new();
        for (id, first) in own() {
            let second = verifier.declared[Set::Second as usize].answers.get(id)?;
            answers.push((*id, [tensor(&first.stored)?, tensor(&second.stored)?]));
        }
        self.0.save(&answers).ok()
    }
}
