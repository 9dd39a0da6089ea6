//! The faces of a cube map.

/// A direction in the axes of one face.
pub struct OnFace {
    /// +X, -X, +Y, -Y, +Z or -Z.
    pub face: u32,
    pub s: f32,
    pub t: f32,
    /// The signed component that points at the face.
    pub major: f32,
}

impl OnFace {
    /// Where the direction meets the face's plane; 0 to 1 is the face itself.
    pub fn position(&self) -> [f32; 2] {
        [self.s, self.t].map(|value| value / self.major.abs() * 0.5 + 0.5)
    }
}

/// On the face that the direction points at. Z wins a tie, then Y.
pub fn project(direction: [f32; 3]) -> OnFace {
    let [x, y, z] = direction.map(f32::abs);
    let axis = if z >= x && z >= y {
        2
    } else {
        usize::from(y >= x)
    };
    project_onto(
        2 * axis as u32 + u32::from(direction[axis] < 0.0),
        direction,
    )
}

pub fn project_onto(face: u32, [x, y, z]: [f32; 3]) -> OnFace {
    let (s, t, major) = match face {
        0 => (-z, -y, x),
        1 => (z, -y, x),
        2 => (x, z, y),
        3 => (x, -z, y),
        4 => (x, -y, z),
        _ => (-x, -y, z),
    };
    OnFace { face, s, t, major }
}

/// The direction of a position in a face's plane.
pub fn direction(face: u32, position: [f32; 2]) -> [f32; 3] {
    let [s, t] = position.map(|value| 2.0 * value - 1.0);
    match face {
        0 => [1.0, -t, -s],
        1 => [-1.0, -t, s],
        2 => [s, 1.0, t],
        3 => [s, -1.0, -t],
        4 => [s, -t, 1.0],
        _ => [-s, -t, -1.0],
    }
}
