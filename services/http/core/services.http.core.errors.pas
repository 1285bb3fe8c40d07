{ Every reason for which a request is answered without the program, with the answer that it gets. }
unit Services.Http.Core.Errors;

{$include anoa.inc}

interface

uses
  Services.Http.Core.Types;

type
  TRefusal = (NotRefused, BadRequestLine, BadTarget, BadHeader, BadHost, BadLength, AmbiguousLength, BadChunk,
    UnknownVersion, UnknownCoding, UnknownExpectation, LongTarget, LongHeaders, LongBody, TooSlow, NoMemory,
    TooManyConnections, HandlerTooSlow, HandlerFailed);

  TRefusalAnswer = record
    Status: TStatusCode;
    Text: PChar;
  end;

const
  RefusalAnswers: array[BadRequestLine..High(TRefusal)] of TRefusalAnswer = (
    (Status: BadRequest; Text: 'The request line is malformed'),
    (Status: BadRequest; Text: 'The target is neither a path nor an http URL'),
    (Status: BadRequest; Text: 'A header is malformed'),
    (Status: BadRequest; Text: 'The request needs exactly one valid Host header'),
    (Status: BadRequest; Text: 'Content-Length is not a number'),
    (Status: BadRequest; Text: 'Content-Length and Transfer-Encoding leave the length of the body in doubt'),
    (Status: BadRequest; Text: 'A chunk of the body is malformed'),
    (Status: VersionNotSupported; Text: 'Only HTTP/1.0 and HTTP/1.1 are supported'),
    (Status: NotImplemented; Text: 'The only transfer coding supported is chunked'),
    (Status: ExpectationFailed; Text: 'The only expectation supported is 100-continue'),
    (Status: UriTooLong; Text: 'The request line is too long'),
    (Status: HeadersTooLarge; Text: 'The headers are too large'),
    (Status: ContentTooLarge; Text: 'The body is too large'),
    (Status: RequestTimeout; Text: 'The request came too slowly'),
    (Status: ServiceUnavailable; Text: 'There is no memory for this request now'),
    (Status: ServiceUnavailable; Text: 'There are too many connections'),
    (Status: ServiceUnavailable; Text: 'The handler took too long'),
    (Status: InternalServerError; Text: 'Internal Server Error'));

implementation

end.
