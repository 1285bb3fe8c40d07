{ The store on the UDP API: shorter, on any kind of network, and asleep while nobody asks.

    anoa -r DatagramKeyValue -p 11211:11211/udp }
program DatagramKeyValue;

uses
  Anoa.Service, KeyValueStore;

type
  TStoreService = class(TDatagramService)
    procedure OnDatagram(const Datagram: TDatagram); override;
  end;

procedure TStoreService.OnDatagram(const Datagram: TDatagram);
var
  Message: string;
begin
  Message := Datagram.Data;
  SetLength(Message, MaxMessage);
  SetLength(Message, Answer(PChar(Message), Length(Datagram.Data)));
  Datagram.Reply(Message);
end;

begin
  StartService(TStoreService, StorePort, [0]);
  WaitForShutdown;
end.
