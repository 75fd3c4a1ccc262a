-- The tables of scripts/capture-tables. `customers` has a column of each common type.
create table customers (
  id int primary key, email text, note text, code char(4), balance numeric(10, 2), ratio numeric, visits bigint,
  score double precision, weight real, active boolean, born date, wakes time, seen timestamp, seen_ms timestamp(3),
  paid timestamptz, token uuid, photo bytea, tags text[], prefs jsonb
);
insert into customers values
  (25, 'gone@example.com', 'deleted later', 'x', 1, 1, 1, 1, 1, true, '2000-01-01', '01:00', '2000-01-01', '2000-01-01',
   '2000-01-01Z', null, null, null, null),
  (42, 'zoë@example.com', 'first', 'ab', 12.34, 0.125, 9007199254740993, 0.1, 0.1, true, '1990-05-17', '06:30:00.25',
   '2024-03-01 12:00:00.123456', '2024-03-01 12:00:00.12', '2024-07-01 12:00:00.5Z',
   '123e4567-e89b-42d3-a456-426614174000', '\x00ff10', '{a,"b c",NULL}', '{"b": 1, "a": [true]}'),
  (43, '007', '', 'abcd', 1000, 100, -1, 1e20, 1.5, false, '1969-12-31', '00:00', '1969-12-31 23:59:59.5',
   '1970-01-01', '2024-01-01Z', null, 'abc', '{}', '"text"'),
  (7001, 'null', e'two\nlines, "quoted"\tand \\', null, 0, -12345678901234567890.5, 0, -1.5e-7, 16777216, null,
   '2038-01-20', '23:59:59.999999', '9999-12-31 23:59:59', null, '1999-12-31 23:00Z', null, '', '{"q\"x",""}', 'null');
insert into customers (id) values (500042);

create table lines (order_id int, line int, item text, primary key (order_id, line));
insert into lines values (1, 1, 'tea'), (1, 2, 'milk'), (2, 1, 'rice');

create table truncated (id int primary key, name text);
insert into truncated values (1, 'alice'), (2, 'bob'), (3, 'carol');
create table lost (like truncated including all);
insert into lost table truncated;
create table untombstoned (like truncated including all);
alter table untombstoned replica identity full;
insert into untombstoned table truncated;

-- A value of more than 2 kB that does not compress is stored apart from its row.
create table toasted (id int primary key, name text, biography text);
insert into toasted select id, name, (select string_agg(md5(name || n), '') from generate_series(1, 100) n) from truncated;
