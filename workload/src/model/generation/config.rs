//! What the `config.json` that exporters write beside a decoder says of it.

use std::path::Path;

use kernmark_host::read_within;
use serde::Deserialize;

const MOST_BYTES: u64 = 16 << 20;

#[derive(Default, Deserialize)]
pub struct Config {
    decoder_start_token_id: Option<u32>,
    max_target_positions: Option<usize>,
    max_position_embeddings: Option<usize>,
}

impl Config {
    /// It says nothing where there is none. A hub keeps it above the folder `onnx`.
    pub fn beside(model: &Path) -> Self {
        let folder = model.parent();
        let above = folder.filter(|folder| folder.ends_with("onnx")).and_then(Path::parent);
        let read = |folder: &Path| {
            serde_json::from_slice(&read_within(&folder.join("config.json"), MOST_BYTES).ok()?).ok()
        };
        folder.into_iter().chain(above).find_map(read).unwrap_or_default()
    }

    /// What a decoder that follows an encoder begins with.
    pub fn start_token(&self) -> f64 {
        self.decoder_start_token_id.unwrap_or(0).into()
    }

    pub fn most_positions(&self) -> Option<usize> {
        self.max_target_positions.or(self.max_position_embeddings)
    }
}
