//! A tiny amd64 program for tests, with no sections: headers, then code, then data.

pub const CODE: usize = 0x1000;
pub const DATA: usize = 0x2000;

/// Its addresses are its offsets, and the rest of the page of its headers is padding.
pub fn program(code: &[u8], data: &[u8]) -> Vec<u8> {
    let mut bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0\0\0".to_vec();
    bytes.extend([0, 64, 0_u64].map(u64::to_le_bytes).concat());
    bytes.extend([0, 0, 64, 56, 3, 64, 0, 0_u16].map(u16::to_le_bytes).concat());

    for (flags, start, size) in [(4, 0, 232), (5, CODE, code.len()), (4, DATA, data.len())] {
        bytes.extend([1, flags].map(u32::to_le_bytes).concat());
        bytes.extend([start, start, start, size, size, 0x1000].map(usize::to_le_bytes).concat());
    }
    for (start, part) in [(CODE, code), (DATA, data)] {
        bytes.resize(start, 0);
        bytes.extend(part);
    }
    bytes
}

/// Adds an instruction whose last four bytes are the distance to `data_offset` in the data.
pub fn with_reference(code: &[u8], opcode: &[u8], data_offset: usize) -> Vec<u8> {
    let end = CODE + code.len() + opcode.len() + 4;
    [code, opcode, &((DATA + data_offset - end) as u32).to_le_bytes()].concat()
}
