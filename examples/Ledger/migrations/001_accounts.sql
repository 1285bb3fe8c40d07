create table accounts (
  name text primary key,
  cents bigint not null check (cents >= 0)
);

insert into accounts values ('ada', 10000), ('blaise', 0);
