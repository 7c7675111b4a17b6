//! The cases of one decoder. To all that follows, it is one model that takes a prompt and gives logits.

use std::sync::Arc;

use kernmark_core::axis::AxisValue;
use kernmark_core::generation::LANGUAGE;
use kernmark_core::{Body, Buffer, BufferId, ElementType, Error, Result, Role};
use kernmark_model::generation::{Buffers, Export};
use kernmark_model::{Dim, Input, Model, Relation, Rule, Size};

use super::config::Config;
use crate::model::cases::complete;
use crate::model::inputs;
use crate::{Case, Fill, Options, axes};

/// The axes.
const PROMPT: &str = "prompt";
const GENERATE: &str = "generate";

/// The tokens that a decoder behind an encoder begins with.
const DECODER_PROMPT: &str = "decoder_input_ids";

/// The tokens that are taken after each step.
const TOKENS: &str = "generated tokens";

/// Each step's logits are kept.
const MOST_TOKENS: usize = 1 << 20;

pub fn cases(export: &Export, options: &Options) -> Result<Vec<Case>> {
    if options
        .generate
        .iter()
        .chain(&options.prompt)
        .any(|count| !(1..=MOST_TOKENS).contains(count))
    {
        return Err(Error::invalid(format!(
            "--generate and --prompt are from 1 to {MOST_TOKENS} tokens"
        )));
    }
    if options.diverge {
        return Err(Error::invalid("--diverge is for one step; leave out --generate"));
    }
    let config = Config::beside(&export.first.path);
    let most_positions = export.most_positions().or(config.most_positions());
    let mut request = Request::of(export, options)?;
    request.leave_room(most_positions, options);
    let whole = Arc::new(request.whole.clone());

    let mut options = options.clone();
    request.set_prompt(&mut options)?;
    let mut all = Vec::new();
    for blank in inputs::cases(&whole, &[], &options, &axes::all_points)? {
        request.check_encoder(export, &blank)?;
        request.check_padding(&blank)?;
        for steps in indexmap::IndexSet::<&usize>::from_iter(&options.generate) {
            let mut case = blank.clone();
            case.axes.insert(GENERATE.into(), AxisValue::Integer(*steps as i64));
            let buffers = request.add_tokens(&mut case, *steps, &config)?;
            check_positions(case.buffers[buffers.prompt].shape[1], *steps, most_positions)?;
            let body = Body::Generation(Box::new(export.plan(buffers)?));
            complete(&mut case, &whole, (LANGUAGE, body), &options)?;

            // Steps that take given tokens are the same work whatever those are.
            case.configurations[0].has_no_new_values = true;
            case.policy.padding_masks.clear();
            case.work.samples = Some(buffers.batch as f64);
            let vocabulary = export.first.tokens()?.index_bound.unwrap_or(0) as f64;
            case.returned_bytes = 4.0 * vocabulary * buffers.batch as f64 * *steps as f64;
            all.push(case);
        }
    }
    Ok(all)
}

fn check_positions(prompt: usize, steps: usize, most: Option<usize>) -> Result<()> {
    match most.filter(|most| prompt + steps > *most) {
        None => Ok(()),
        Some(most) => Err(Error::invalid(format!(
            "a prompt of {prompt} and {steps} more tokens are beyond its {most} positions; lower --prompt \
             or --generate"
        ))),
    }
}

/// What the user gives a decoder.
struct Request {
    /// The outline of all its files as one. Its inputs are the encoder's, and then these two.
    whole: Model,
    /// Without it, the decoder begins with its start token.
    prompt: Option<BufferId>,
    mask: Option<BufferId>,
}

fn is_text(input: &Input) -> bool {
    input.index_bound.is_some() && input.dims.as_ref().is_some_and(|dims| dims.len() == 2)
}

fn dim(input: &Input, index: usize) -> Option<Dim> {
    input.dims.as_ref()?.get(index).cloned()
}

impl Request {
    fn of(export: &Export, options: &Options) -> Result<Self> {
        let mut request = Self { whole: whole_of(export)?, prompt: None, mask: None };
        let mut tokens = export.first.tokens()?.clone();
        let first_input = request.whole.inputs.first().unwrap_or(&tokens);
        let batch = match dim(first_input, 0) {
            None | Some(Dim::Open) => Dim::Named("batch".into()),
            Some(dim) => dim,
        };
        let has_text = request.name_the_encoders_dimensions(&batch);
        if export.encoder.is_some() {
            let is_given = options.inputs.contains_key(DECODER_PROMPT)
                || !has_text && (!options.prompt.is_empty() || options.axes.contains_key(PROMPT));
            if !is_given {
                return Ok(request);
            }
            tokens.name = DECODER_PROMPT.into();
        }
        let length = match dim(&tokens, 1) {
            Some(fixed @ Dim::Fixed(_)) => fixed,
            _ if has_text => Dim::Open,
            _ => Dim::Named(PROMPT.into()),
        };
        let mask = export.first.mask().filter(|_| export.encoder.is_none()).cloned();
        let mut add = |input: Input| {
            let dims = Some(vec![batch.clone(), length.clone()]);
            request.whole.inputs.push(Input { dims, ..input });
            request.whole.inputs.len() - 1
        };
        let (prompt, mask) = (Some(add(tokens)), mask.map(add));
        Ok(Self { prompt, mask, ..request })
    }

    /// Returns whether the encoder takes text. The length of that is then the prompt's.
    fn name_the_encoders_dimensions(&mut self, batch: &Dim) -> bool {
        let inputs = &mut self.whole.inputs;
        let length = inputs.iter().find(|input| is_text(input)).and_then(|input| dim(input, 1));
        for dims in inputs.iter_mut().filter_map(|input| input.dims.as_mut()) {
            if let Some(own @ Dim::Open) = dims.first_mut() {
                own.clone_from(batch);
            }
            if let [_, own @ (Dim::Open | Dim::Named(_))] = &mut dims[..]
                && Some(&*own) == length.as_ref()
            {
                *own = Dim::Named(PROMPT.into());
            }
        }
        length.is_some()
    }

    /// A prompt that nobody set is shortened so that all tokens have positions.
    fn leave_room(&mut self, most_positions: Option<usize>, options: &Options) {
        let steps = options.generate.iter().copied().max().unwrap_or(0);
        if let Some((prompt, most)) = self.prompt.zip(most_positions) {
            let room = i64::try_from(most.saturating_sub(steps).max(1)).unwrap_or(i64::MAX);
            let sides = [Size::Input(prompt, 1), Size::Known(room)];
            self.whole.rules.push(Rule { sides, relation: Relation::AtMost });
        }
    }

    /// Makes `--prompt` the values of its axis.
    fn set_prompt(&self, options: &mut Options) -> Result<()> {
        if options.prompt.is_empty() {
            return Ok(());
        }
        let mut dims = self.whole.inputs.iter().filter_map(|input| dim(input, 1));
        if !dims.any(|own| own == Dim::Named(PROMPT.into())) {
            return Err(Error::invalid(
                "the length of its prompt is fixed; leave out --prompt, or name the decoder without a past too",
            ));
        }
        let lengths = options.prompt.iter().map(|length| *length as i64).collect();
        match options.axes.insert(PROMPT.into(), lengths) {
            None => Ok(()),
            Some(_) => {
                Err(Error::invalid("`prompt` is set twice; leave it out of --dim and --axis"))
            }
        }
    }

    fn check_encoder(&self, export: &Export, case: &Case) -> Result<()> {
        let shapes: Vec<_> = case.buffers.iter().map(|buffer| buffer.shape.clone()).collect();
        let rules = export.encoder.iter().flat_map(|encoder| &encoder.model.rules);
        let mut limits =
            rules.filter(|rule| rule.relation == Relation::AtMost && rule.is_broken(&shapes));
        match limits
            .find_map(|rule| if let Size::Known(most) = rule.sides[1] { Some(most) } else { None })
        {
            None => Ok(()),
            Some(most) => Err(Error::invalid(format!(
                "the prompt is beyond its encoder's {most} positions; lower --prompt"
            ))),
        }
    }

    /// The next token follows the last position, which must therefore be no padding.
    fn check_padding(&self, case: &Case) -> Result<()> {
        let Some(Fill::File(mask)) = self.mask.map(|id| &case.fills[id]) else { return Ok(()) };
        let length = mask.shape().last().map_or(1, |own| *own.max(&1));
        match mask.values().skip(length - 1).step_by(length).position(|last| last == 0.0) {
            None => Ok(()),
            Some(row) => Err(Error::invalid(format!(
                "row {row} of the prompt ends in padding; pad on the left, as with the tokenizer's padding_side=\"left\""
            ))),
        }
    }

    /// Adds the inputs that the user does not give.
    fn add_tokens(&self, case: &mut Case, steps: usize, config: &Config) -> Result<Buffers> {
        let batch =
            case.buffers.first().and_then(|buffer| buffer.shape.first().copied()).unwrap_or(1);
        if case.inputs().any(|(buffer, _)| buffer.byte_len() == 0) {
            return Err(Error::invalid("the prompt is empty; give at least one token"));
        }
        let drawn = Fill::Drawn { is_random: case.has_random_input(), by: "the reference" };
        let mut add = |name: &str, length: usize, fill: Fill| {
            case.buffers.push(Buffer::new(name, ElementType::I64, vec![batch, length], Role::In)?);
            case.fills.push(fill);
            Ok::<_, Error>(case.buffers.len() - 1)
        };
        let prompt = match self.prompt {
            Some(prompt) => prompt,
            None => add(DECODER_PROMPT, 1, Fill::Constant(config.start_token()))?,
        };
        Ok(Buffers { batch, prompt, mask: self.mask, tokens: add(TOKENS, steps, drawn)? })
    }
}

/// It has no nodes, since each step runs them on other shapes.
fn whole_of(export: &Export) -> Result<Model> {
    let mut whole = Model::default();
    if let Some(encoder) = &export.encoder {
        whole.inputs.clone_from(&encoder.model.inputs);
        whole.rules.clone_from(&encoder.model.rules);
    }
    let (name, element) = export.first.logits()?;
    if export.later.logits()?.1 != *element {
        return Err(Error::invalid(
            "its two decoders give logits of two types; name those of one export",
        ));
    }
    whole.outputs.push(("logits".into(), *element));
    for model in export.parts().into_iter().map(|part| &part.model) {
        whole.file_bytes += model.file_bytes;
        whole.weight_files.extend(model.weight_files.iter().cloned());
        whole.denormal_weights.extend(model.denormal_weights.iter().cloned());
        let random = model.random_outputs.iter().filter(|(own, _)| own == name);
        whole
            .random_outputs
            .extend(random.map(|(_, operator)| ("logits".into(), operator.clone())));
        let precisions = whole.precision.into_iter().chain(model.precision);
        whole.precision = precisions.min_by_key(|own| own.fraction_bits());
    }
    Ok(whole)
}
