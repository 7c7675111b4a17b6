//! One input of a session.

use kernmark_core::{Buffer, Error, Result, Tensor};
use ort::session::{Session, SessionInputValue};
use ort::value::{DynTensor, DynValue, ValueType};

use crate::values;

pub enum Input {
    /// Its value is just the bytes that are written.
    Plain(DynTensor),
    /// Its value is made anew from what is written. It has none before that.
    Converted { of: Box<ValueType>, written: Tensor, value: Option<DynValue> },
}

impl Input {
    pub fn new(buffer: &Buffer, session: &Session) -> Result<Self> {
        let outlet = session.inputs().iter().find(|outlet| outlet.name() == buffer.name);
        let zeros = Tensor::new(buffer.element, buffer.shape.clone(), vec![0; buffer.byte_len()])?;
        Ok(match outlet.and_then(|outlet| values::converted_type(outlet.dtype())) {
            Some(of) => Self::Converted { of: Box::new(of.clone()), written: zeros, value: None },
            None => Self::Plain(values::to_plain(&zeros)?),
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Plain(tensor) => values::fill(tensor, bytes),
            Self::Converted { of, written, value } => {
                *written =
                    Tensor::new(written.element(), written.shape().to_vec(), bytes.to_vec())?;
                *value = Some(values::to_converted(written, of)?);
                Ok(())
            }
        }
    }

    pub fn read(&self) -> Result<Tensor> {
        match self {
            Self::Plain(tensor) => values::from_tensor(tensor),
            Self::Converted { written, .. } => Ok(written.clone()),
        }
    }

    pub fn value(&self) -> Result<SessionInputValue<'_>> {
        match self {
            Self::Plain(tensor) => Ok(tensor.into()),
            Self::Converted { value, .. } => value
                .as_ref()
                .map(Into::into)
                .ok_or_else(|| Error::invalid("an input was never written")),
        }
    }

    /// For another caller.
    pub fn copy(&self) -> Result<DynValue> {
        match self {
            Self::Plain(_) => Ok(values::to_plain(&self.read()?)?.into_dyn()),
            Self::Converted { of, written, .. } => values::to_converted(written, of),
        }
    }
}
