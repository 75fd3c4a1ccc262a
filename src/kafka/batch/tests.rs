use strum::VariantArray;

use super::*;

fn sample(headers: &[u8]) -> Vec<Record<'_>> {
    vec![
        Record { offset: 10, timestamp: 5_000, key: Some(b"alice"), value: Some(&[7; 70_000]), headers },
        Record { offset: 12, timestamp: 4_000, key: Some(b""), value: None, headers: &[] },
        Record { offset: 13, timestamp: 6_000, key: None, value: Some(b""), headers: &[] },
    ]
}

fn whole(bytes: &[u8]) -> Batch<'_> {
    batches(bytes).next().expect("a whole batch")
}

fn read<'a>(bytes: &'a [u8], inflater: &'a mut Inflater) -> Result<Vec<Record<'a>>, BatchError> {
    whole(bytes).records(inflater)?.collect()
}

/// A batch of one record whose body is taken as it is.
fn with_body(codec: Codec, body: &[u8]) -> Vec<u8> {
    let mut bytes = encode(&BatchSpec::new(0, 0), &[Record::default()]);
    bytes.truncate(HEADER_BYTES);
    bytes[22] = codec as u8;
    bytes.extend(body);
    let length = bytes.len() as u32 - 12;
    bytes[8..12].copy_from_slice(&length.to_be_bytes());
    bytes
}

#[test]
fn every_codec_gives_back_the_records_of_a_stamped_and_partly_emptied_batch() {
    let headers = encode_headers([(&b"h"[..], None), (b"i", Some(&b"v"[..]))].into_iter());
    let mut inflater = Inflater::default();
    for &codec in Codec::VARIANTS {
        let spec = BatchSpec { codec, delete_horizon: Some(90_000_000), ..BatchSpec::new(9, 15) };
        let bytes = encode(&spec, &sample(&headers));
        let batch = whole(&bytes);
        assert_eq!(batch.verify(), Ok(()));
        assert_eq!((batch.base_offset, batch.last_offset, batch.max_timestamp), (9, 15, 6_000));
        assert_eq!(batch.delete_horizon(), Some(90_000_000));
        assert_eq!(read(&bytes, &mut inflater).unwrap(), sample(&headers), "{codec:?}");
    }
}

#[test]
fn raw_snappy_is_read() {
    let plain = encode(&BatchSpec::new(0, 0), &[Record { key: Some(b"k"), ..Record::default() }]);
    let bytes = with_body(Codec::Snappy, &snap::raw::Encoder::new().compress_vec(&plain[61..]).unwrap());
    assert_eq!(read(&bytes, &mut Inflater::default()).unwrap()[0].key, Some(&b"k"[..]));
}

#[test]
fn markers_and_empty_batches_have_kafkas_sizes() {
    let spec = BatchSpec { producer_id: 7, ..BatchSpec::new(3, 3) };
    for marker in [Marker::Abort, Marker::Commit] {
        let key = [0, 0, 0, u8::from(marker == Marker::Commit)];
        let record = Record { offset: 3, key: Some(&key), value: Some(&[0; 6]), ..Record::default() };
        let bytes = encode(&BatchSpec { control: true, ..spec }, &[record]);
        assert_eq!(bytes.len(), 78);
        assert_eq!(whole(&bytes).marker(&mut Inflater::default()), Some(marker));
    }
    let empty = encode(&BatchSpec { control: true, ..spec }, &[]);
    assert_eq!(empty.len(), HEADER_BYTES);
    assert_eq!(whole(&empty).marker(&mut Inflater::default()), None);
}

#[test]
fn broker_time_replaces_every_timestamp() {
    let spec = BatchSpec { broker_time: true, max_timestamp: Some(77), ..BatchSpec::new(9, 15) };
    let bytes = encode(&spec, &sample(&[]));
    assert!(read(&bytes, &mut Inflater::default()).unwrap().iter().all(|record| record.timestamp == 77));
}

#[test]
fn damage_is_named() {
    let good = encode(&BatchSpec::new(9, 15), &sample(&[]));
    let with = |at: usize, byte: u8| {
        let mut bytes = good.clone();
        bytes[at] = byte;
        bytes
    };
    assert!(matches!(frame(&good[..good.len() - 1]), Frame::Partial));
    assert!(matches!(frame(&with(8, 0xff)), Frame::Broken(BatchError::Length(_))));
    assert!(matches!(frame(&with(0, 0xff)), Frame::Broken(BatchError::Offsets)));
    assert_eq!(whole(&with(100, 0)).verify(), Err(BatchError::Checksum));
    assert_eq!(read(&with(60, 4), &mut Inflater::default()), Err(BatchError::Records));
    assert_eq!(read(&with(60, 2), &mut Inflater::default()), Err(BatchError::Records));
    for magic in [0, 9] {
        let bytes = with(16, magic);
        assert_eq!(whole(&bytes).verify(), Ok(()));
        assert_eq!(whole(&bytes).wrong_magic(), Some(BatchError::Magic(magic)));
    }
}

#[test]
fn a_bomb_is_refused_and_a_claimed_size_is_not_believed() {
    let frame = zstd::bulk::compress(&vec![0; 16 << 20], 1).unwrap();
    let bomb = with_body(Codec::Zstd, &frame.repeat((MAX_INFLATED_BYTES >> 24) + 1));
    assert_eq!(read(&bomb, &mut Inflater::default()), Err(BatchError::TooLarge));
    let claim = with_body(Codec::Snappy, &[0xff, 0xff, 0xff, 0x3f, 0]);
    assert_eq!(read(&claim, &mut Inflater::default()), Err(BatchError::Inflate("snappy")));
}

#[test]
fn a_changed_batch_is_either_refused_or_holds_the_same_keys() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut inflater = Inflater::default();
    let record = Record { offset: 1, key: Some(b"key"), value: Some(&[3; 40]), ..Record::default() };
    for &codec in Codec::VARIANTS {
        let good = encode(&BatchSpec { codec, ..BatchSpec::new(0, 1) }, &[record]);
        for _ in 0..3_000 {
            let mut bytes = good.clone();
            bytes[random.usize(..good.len())] = random.u8(..);
            let Frame::Whole(batch) = frame(&bytes) else { continue };
            let keys: Result<Vec<_>, _> =
                batch.records(&mut inflater).and_then(|records| records.map(|r| Ok(r?.key)).collect());
            assert!(batch.verify().is_err() || keys == Ok(vec![record.key]));
        }
    }
}

fn old_message(magic: u8, offset: i64, codec: Codec, key: Option<&[u8]>, value: Option<&[u8]>) -> Vec<u8> {
    let mut body = vec![magic, codec as u8];
    if magic == 1 {
        body.extend(500_i64.to_be_bytes());
    }
    for field in [key, value] {
        body.extend(field.map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
        body.extend(field.unwrap_or_default());
    }
    let (length, checksum) = (body.len() as u32 + 4, crc_fast::crc32_iso_hdlc(&body));
    [&offset.to_be_bytes()[..], &length.to_be_bytes(), &checksum.to_be_bytes(), &body].concat()
}

#[test]
fn old_message_sets_give_absolute_offsets() {
    for (magic, first, timestamp) in [(0, 40, -1), (1, 0, 500)] {
        let inner = [
            old_message(magic, first, Codec::None, Some(b"a"), Some(b"1")),
            old_message(magic, first + 2, Codec::None, Some(b"b"), None),
        ];
        let mut packed = Vec::new();
        Codec::Gzip.compress(&inner.concat(), &mut packed).unwrap();
        let wrapper = old_message(magic, 42, Codec::Gzip, None, Some(&packed));
        let record = |offset, key, value| Record { offset, timestamp, key: Some(key), value, headers: &[] };
        let mut inflater = Inflater::default();
        assert_eq!(whole(&wrapper).verify(), Ok(()));
        assert_eq!(
            read(&wrapper, &mut inflater).unwrap(),
            [record(40, &b"a"[..], Some(&b"1"[..])), record(42, b"b", None)]
        );
        assert_eq!(read(&inner[1], &mut inflater).unwrap(), [record(first + 2, b"b", None)]);
    }
}
