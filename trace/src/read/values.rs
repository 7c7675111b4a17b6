//! Turns a record's values into a span's attributes, alike for every format.

use kernmark_core::{Agent, Attributes, Direction};

pub(super) fn agent(index: Option<u64>) -> Option<Agent> {
    let mut agent = Agent::default();
    agent.index = Some(index?);
    Some(agent)
}

/// Sets a copy's ends, and as its device the end that is not the host.
pub(super) fn set_ends(known: &mut Attributes, source: Option<Agent>, destination: Option<Agent>) {
    known.device = match known.direction {
        Some(Direction::HostToDevice) => destination.clone(),
        Some(Direction::DeviceToHost | Direction::DeviceToDevice) => source.clone(),
        _ => None,
    };
    (known.source, known.destination) = (source, destination);
}

/// Three axes, if all are known.
pub(super) fn axes([x, y, z]: [Option<u64>; 3]) -> Option<[u64; 3]> {
    Some([x?, y?, z?])
}

/// Sets the sizes of a launch whose grid counts work-groups, as CUDA's does.
pub(super) fn set_grid(known: &mut Attributes, grid: Option<[u64; 3]>, block: Option<[u64; 3]>) {
    known.workgroup_size = block;
    known.global_size = (grid.zip(block))
        .and_then(|(grid, block)| axes([0, 1, 2].map(|axis| grid[axis].checked_mul(block[axis]))));
}

pub(super) fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}
