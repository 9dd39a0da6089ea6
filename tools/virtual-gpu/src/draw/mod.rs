pub struct Indices {
    pub address: u64,
    pub first: u32,
    pub capacity: u32,
}
pub fn draw(_: &mut crate::machine::Machine, _: u32, _: Option<Indices>) -> crate::fault::Result {
    crate::fault::unsupported("drawing")
}
