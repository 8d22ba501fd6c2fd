//! Handles can be printed, so `unwrap_err` and `#[derive(Debug)]` work on what holds them.

use farside::{Access, ErrorKind};

#[test]
fn handles_show_their_shape() {
    farside::run(|world| {
        let region = world.expose(vec![7u32; 3], Access::Write);
        let remote = world.attach::<u32>(region.key())?;
        assert_eq!(
            format!("{world:?} {region:?} {remote:?} {:?}", world.allocate::<u8>(2)?),
            "Comm { rank: 0, size: 1, .. } Region { len: 3, .. } Remote { owner: 0, len: 3, .. } [0, 0]"
        );
        assert_eq!(world.plan_broadcast::<u8>(1, 5).unwrap_err().kind(), ErrorKind::Argument);
        farside::Result::<()>::Ok(())
    })
    .unwrap();
}
